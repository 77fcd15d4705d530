#!/usr/bin/env bash
# Usage: prepare.sh DIR
# Makes the image evalk-example/vllm-cpu and, in DIR, a vLLM repository, six task files, their patches and a study.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: prepare.sh DIR}"
dir=$(cd "$1" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

has_image() { docker image inspect "$1" >/dev/null 2>&1; }

debian=evalk-example/debian:bookworm
if ! has_image $debian; then
  if docker pull debian:bookworm-slim; then
    docker tag debian:bookworm-slim $debian
  else
    echo "No registry answers, so the Debian image is made with debootstrap, which needs root." >&2
    debootstrap --variant=minbase bookworm "$scratch/debian"
    tar -C "$scratch/debian" -c . | docker import - $debian
  fi
fi

mkdir "$scratch/context"
cp "$here"/{Dockerfile,requirements.txt,TorchConfig.cmake} "$scratch/context"
cp "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$scratch/context/ca-certificates.crt"
docker build --network host --build-arg DEBIAN=$debian --tag evalk-example/vllm-cpu "$scratch/context"

# pip reads the archive's metadata as it downloads it, which takes the image's torch.
if [ ! -f "$dir/vllm-0.10.0.tar.gz" ]; then
  docker run --rm --network host --user "$(id -u)" --volume "$dir:/out" \
    --env VLLM_TARGET_DEVICE=empty --env HOME=/tmp --env PIP_CERT=/opt/setup/ca-certificates.crt evalk-example/vllm-cpu \
    pip download --quiet --dest /out --use-deprecated=legacy-resolver --no-deps --no-binary vllm --no-build-isolation \
    vllm==0.10.0
fi
python3 "$here/make_tasks.py" "$dir"
