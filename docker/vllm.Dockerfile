# vLLM at one commit, for NVIDIA GPUs. This file has never been built: see docs/images.md.

# A CUDA development image on Ubuntu 22.04.
ARG BASE
FROM ${BASE}

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates ccache curl git libgl1 libglib2.0-0 libnuma1 python3-dev python3-venv \
 && rm -rf /var/lib/apt/lists/* \
 && python3 -m venv /opt/venv \
 && /opt/venv/bin/pip install --no-cache-dir uv
ENV VIRTUAL_ENV=/opt/venv PATH=/opt/venv/bin:$PATH UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1

# The commit's date: no dependency is newer. Most broken environments come from later releases.
ARG AS_OF
# The last release before the commit. The tree has no git history from which to work it out.
ARG VERSION
ARG CUDA_ARCHS=9.0
ENV UV_EXCLUDE_NEWER=${AS_OF} SETUPTOOLS_SCM_PRETEND_VERSION=${VERSION} TORCH_CUDA_ARCH_LIST=${CUDA_ARCHS} \
    CCACHE_DIR=/opt/ccache CCACHE_MAXSIZE=20G CCACHE_NOHASHDIR=true

COPY adopt.py /opt/evalk/
COPY tree /evalk/tree
WORKDIR /evalk/tree

ARG COMMIT
# 1 if an arm changes a native file. The parent is then compiled too, so that all arms share one compiler, and so that
# the build folder, its downloads and the compiler cache are there for builds that have no network.
ARG NATIVE
# Only "not found" means that there is no wheel: after any other trouble a source build would be a silent swap.
# A compile job can take 8 GB of memory.
RUN set -eu; \
    wheel=vllm-1.0.0.dev-cp38-abi3-manylinux1_x86_64.whl; \
    status=404; \
    if [ "$NATIVE" = 0 ]; then \
      status=$(curl --silent --show-error --location --retry 3 --output "/tmp/$wheel" --write-out '%{http_code}' \
        "https://wheels.vllm.ai/$COMMIT/$wheel"); \
    fi; \
    case $status in \
      200) \
        UV_SKIP_WHEEL_FILENAME_CHECK=1 uv pip install "/tmp/$wheel"; \
        python /opt/evalk/adopt.py vllm; \
        touch /opt/evalk/prebuilt ;; \
      403|404) \
        export MAX_JOBS=$(awk -v cores="$(nproc)" \
          '/MemTotal/ { jobs = int($2 / 8e6); print (jobs < 1 ? 1 : jobs < cores ? jobs : cores) }' /proc/meminfo); \
        uv pip install -r "$(ls requirements/build.txt requirements-build.txt 2>/dev/null)"; \
        python setup.py build_ext --inplace; \
        uv pip install --no-build-isolation --editable . ;; \
      *) echo "RuntimeError: the wheel's host answered $status"; exit 1 ;; \
    esac; \
    rm -f "/tmp/$wheel"

# For the benchmark clients, and for Triton, which imports setuptools at run time.
RUN uv pip install aiohttp datasets pandas pillow setuptools
ENV MAX_JOBS=4
