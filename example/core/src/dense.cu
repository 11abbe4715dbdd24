#include "model.hpp"

#include <cuda_runtime.h>

#include <memory>
#include <stdexcept>

namespace tinyinfer {
namespace {

__global__ void dense(const float *input, const float *weights, const float *bias, float *output, size_t count,
                      size_t inputs, size_t outputs, bool relu) {
    size_t index = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (index >= count) {
        return;
    }
    size_t row = index / outputs, unit = index % outputs;
    float sum = bias[unit];
    for (size_t column = 0; column < inputs; ++column) {
        sum += input[row * inputs + column] * weights[unit * inputs + column];
    }
    output[index] = relu ? fmaxf(sum, 0) : sum;
}

void check(cudaError_t status) {
    if (status != cudaSuccess) {
        throw std::runtime_error(cudaGetErrorString(status));
    }
}

using Buffer = std::unique_ptr<float, cudaError_t (*)(void *)>;

Buffer upload(const std::vector<float> &values) {
    void *memory = nullptr;
    check(cudaMalloc(&memory, values.size() * sizeof(float)));
    Buffer buffer(static_cast<float *>(memory), cudaFree);
    check(cudaMemcpy(memory, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice));
    return buffer;
}

} // namespace

std::vector<float> Dense::on_gpu(const std::vector<float> &input) const {
    std::vector<float> output(input.size() / inputs * bias.size());
    if (output.empty()) {
        return output;
    }
    Buffer x = upload(input), w = upload(weights), b = upload(bias), y = upload(output);
    dense<<<(output.size() + 255) / 256, 256>>>(x.get(), w.get(), b.get(), y.get(), output.size(), inputs,
                                                bias.size(), relu);
    check(cudaGetLastError());
    check(cudaMemcpy(output.data(), y.get(), output.size() * sizeof(float), cudaMemcpyDeviceToHost));
    return output;
}

} // namespace tinyinfer
