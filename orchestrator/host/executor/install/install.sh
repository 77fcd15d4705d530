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

if ! command -v uv >/dev/null; then
  if ! python3 -m pip --version >/dev/null 2>&1; then
    echo "neither uv nor pip is installed; install uv" >&2
    exit 1
  fi
  python3 -m pip install --quiet --no-cache-dir --target "$folder/uv" uv==0.13.15
  PATH=$folder/uv/bin:$PATH
fi

uv venv --quiet --no-project --allow-existing --python "$python" "$folder"
# Without the bytecode, every launch would compile it again.
uv pip sync --compile-bytecode --python "$folder" "$requirements"
# Fails if a package needs another that is not pinned.
uv pip check --python "$folder"
