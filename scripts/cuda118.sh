#!/bin/sh
# Assemble a CUDA 11.8 toolkit on Debian 12, with no root: nvcc from Debian's non-free package, and the
# headers and runtime from NVIDIA's Python packages. NVIDIA's licence applies to what it downloads.
#
# Usage: scripts/cuda118.sh [FOLDER]. The default is in wheelyard's cache, where builds look for it.
set -eu
target=${1:-${WHEELYARD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/wheelyard}/cuda-11.8}
if [ -x "$target/bin/nvcc" ]; then
    echo "$target is there already"
    exit 0
elif [ -e "$target" ]; then
    echo "error: $target exists, and is no toolkit. Name a new folder." >&2
    exit 1
fi
mkdir -p "$(dirname -- "$target")"
work=$(mktemp -d "$target.XXXXXX")
trap 'rm -rf "$work"' EXIT
work=$(cd "$work" && pwd)

# The machine's own mirror, with a private list of sources.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | head -n 1)
if [ -z "$mirror" ]; then
    echo "error: apt knows no Debian 12 mirror. Run \`apt-get update\` on Debian 12." >&2
    exit 1
fi
mkdir -p "$work/lists/partial" "$work/none" "$work/toolkit/bin" "$work/toolkit/nvvm/bin" "$work/toolkit/lib64"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bookworm non-free" >"$work/sources.list"
private_apt() {
    apt-get -qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts="$work/none" \
        -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work/none" -o APT::Sandbox::User="$(id -un)" "$@"
}
private_apt update
(cd "$work" && private_apt download nvidia-cuda-toolkit && dpkg -x nvidia-cuda-toolkit_*.deb deb)
"${PYTHON:-python3}" -m pip install --quiet --no-deps --target "$work/packages" \
    nvidia-cuda-nvcc-cu11==11.8.89 nvidia-cuda-runtime-cu11==11.8.89 'nvidia-cuda-cccl-cu11>=11.8,<11.9'

cd "$work/toolkit"
private=$work/deb/usr/lib/nvidia-cuda-toolkit
cp -RL "$private/bin/nvcc" "$private/bin/crt" bin/
for program in cudafe++ ptxas fatbinary nvlink cuobjdump; do
    cp "$work/deb/usr/bin/$program" bin/
done
cp "$private/bin/cicc" nvvm/bin/
cp -RL "$private/libdevice" nvvm/
for package in cuda_nvcc cuda_runtime cuda_cccl; do
    cp -R "$work/packages/nvidia/$package/include" .
done
cp "$work"/packages/nvidia/cuda_runtime/lib/libcudart.so.11.0 lib64/
ln -s libcudart.so.11.0 lib64/libcudart.so
# nvcc links these two even where nothing uses them. The real ones are in a package of 774 MB, so this
# toolkit has only the shared runtime, and no dynamic parallelism.
printf '!<arch>\n' >lib64/libcudadevrt.a
printf 'INPUT(libcudart.so)\n' >lib64/libcudart_static.a
cat >bin/nvcc.profile <<'PROFILE'
TOP = $(_HERE_)/..
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(TOP)/nvvm/bin:$(_HERE_):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64"
PROFILE
bin/nvcc --version
cd "$work/.."
mv "$work/toolkit" "$(basename -- "$target")"
