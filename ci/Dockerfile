# manylinux_2_28 with CUDA 11.8, cuDNN and TensorRT 8.6, for cibuildwheel. `nox -s images` builds it.
# It has been linted, but never built: see docs/support.md.
ARG CUDA_IMAGE=docker.io/nvidia/cuda:11.8.0-devel-ubi8
# The example's backend gives the image that cibuildwheel pins, as "{pypa-image}".
ARG MANYLINUX_IMAGE

FROM ${CUDA_IMAGE} AS nvidia
ARG CUDNN_VERSION=8.9.7.29-1.cuda11.8
ARG TENSORRT_VERSION=8.6.1.6-1.cuda11.8
RUN dnf install -y \
        "libcudnn8-${CUDNN_VERSION}" "libcudnn8-devel-${CUDNN_VERSION}" \
        "libnvinfer8-${TENSORRT_VERSION}" "libnvinfer-devel-${TENSORRT_VERSION}" \
        "libnvinfer-headers-devel-${TENSORRT_VERSION}" \
        "libnvinfer-plugin8-${TENSORRT_VERSION}" "libnvinfer-plugin-devel-${TENSORRT_VERSION}" \
        "libnvinfer-headers-plugin-devel-${TENSORRT_VERSION}" \
        "libnvonnxparsers8-${TENSORRT_VERSION}" "libnvonnxparsers-devel-${TENSORRT_VERSION}" \
    && dnf clean all \
    && cp -L /usr/include/cudnn*.h /usr/include/Nv*.h /usr/local/cuda-11.8/include/ \
    && cp -P /usr/lib64/libcudnn*.so.* /usr/lib64/libnvinfer*.so* /usr/lib64/libnvonnxparser.so* /usr/local/cuda-11.8/lib64/ \
    && ln -s libcudnn.so.8 /usr/local/cuda-11.8/lib64/libcudnn.so

# PyPA's image brings what cibuildwheel needs: /opt/python, auditwheel and uv.
FROM ${MANYLINUX_IMAGE}
# nvcc 11.8 takes no GCC after 11.
RUN dnf install -y gcc-toolset-11-gcc-c++ && dnf clean all
COPY --from=nvidia /usr/local/cuda-11.8 /usr/local/cuda-11.8
ENV CUDA_HOME=/usr/local/cuda-11.8 \
    PATH=/opt/rh/gcc-toolset-11/root/usr/bin:/usr/local/cuda-11.8/bin:${PATH} \
    LD_LIBRARY_PATH=/opt/rh/gcc-toolset-11/root/usr/lib64:/usr/local/cuda-11.8/lib64
