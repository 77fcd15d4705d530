# Usage: sh gpu.sh GPUS
# Makes the stand-ins for NVIDIA's libraries and for nvidia-smi, in the folder `gpu` beside this script.
set -eu
cd "$(dirname "$0")/gpu"

# Without a compiler, only PyTorch tells of a GPU.
if command -v cc >/dev/null; then
  for library in libnvidia-ml.so.1 libcuda.so.1; do
    cc -shared -fPIC -DGPUS="$1" -Wl,-soname,$library -o $library ../gpu.c
  done
  ln -s libcuda.so.1 libcuda.so
fi

# SGLang asks it for the GPU's memory in MiB.
printf '#!/bin/sh\necho 81559\n' >nvidia-smi
chmod +x nvidia-smi
