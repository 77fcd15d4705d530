# Usage: sh install.sh FOLDER PYTHON_VERSION REQUIREMENTS_FILE
# Makes FOLDER a virtual environment that holds exactly the pinned packages. Every executor runs this.
set -eu
folder=$1
python=$2
requirements=$3

# One stream keeps the lines in their order.
exec 2>&1
# An error then ends on a line that stands by itself.
export UV_NO_WRAP=1 NO_COLOR=1
# Without the bytecode, every launch would compile it again.
export UV_COMPILE_BYTECODE="${UV_COMPILE_BYTECODE:-1}"

PATH=$PATH:$folder/uv/bin
if ! command -v uv >/dev/null; then
  if ! python3 -m pip --version >/dev/null 2>&1; then
    echo "neither uv nor pip is installed; install uv" >&2
    exit 1
  fi
  python3 -m pip install --quiet --no-cache-dir --target "$folder/uv" uv==0.13.15
fi

# FlashInfer's build asks nvcc for its version, and compiles nothing.
if [ "${REHEARSAL:-}" = 1 ] && grep -q '^flashinfer' "$requirements" && ! command -v nvcc >/dev/null; then
  mkdir -p "$folder/stand_ins/bin"
  printf '#!/bin/sh\necho "release 12.6,"\n' >"$folder/stand_ins/bin/nvcc"
  chmod +x "$folder/stand_ins/bin/nvcc"
  PATH=$PATH:$folder/stand_ins/bin
fi

uv venv --quiet --no-project --allow-existing --python "$python" "$folder"
# An engine's installation and its builds need uv too.
[ -e "$folder/bin/uv" ] ||
  "$folder/bin/python" -c 'import os, sys; os.symlink(*sys.argv[1:])' "$(command -v uv)" "$folder/bin/uv"
# A package that comes as source is built with the pinned releases of whatever it needs.
uv pip install --no-deps --python "$folder" --build-constraints "$requirements" --requirements "$requirements"

# Fails if a package needs another that is not pinned. pyairports is never installed: see resolve.py.
if uv pip check --python "$folder" 2>&1 | grep ' requires ' | grep -v 'requires `pyairports'; then
  exit 1
fi
