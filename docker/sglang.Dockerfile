# SGLang at one commit, for NVIDIA GPUs. This file has never been built: see docs/images.md.

# A CUDA development image on Ubuntu 22.04. FlashInfer needs its compiler at run time.
ARG BASE
FROM ${BASE}

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates ccache git libibverbs1 libnuma1 python3-dev python3-venv \
 && rm -rf /var/lib/apt/lists/* \
 && python3 -m venv /opt/venv \
 && /opt/venv/bin/pip install --no-cache-dir uv
ENV VIRTUAL_ENV=/opt/venv PATH=/opt/venv/bin:$PATH UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1

# The commit's date: no dependency is newer. Most broken environments come from later releases.
ARG AS_OF
ARG CUDA_ARCHS=9.0
ENV UV_EXCLUDE_NEWER=${AS_OF} TORCH_CUDA_ARCH_LIST=${CUDA_ARCHS} \
    CCACHE_DIR=/opt/ccache CCACHE_MAXSIZE=20G CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_CUDA_COMPILER_LAUNCHER=ccache \
    CMAKE_BUILD_PARALLEL_LEVEL=4

COPY tree /evalk/tree
WORKDIR /evalk/tree

# The tree's own pyproject.toml pins torch, sgl-kernel and FlashInfer to releases that fit together.
RUN uv pip install --editable './python[srt]' aiohttp datasets ninja pandas setuptools

# 1 if an arm changes a native file. The parent's kernels are then compiled too, so that all arms share one compiler,
# and so that the build folder, its downloads and the compiler cache are there for builds that have no network.
ARG NATIVE
RUN set -eu; \
    if [ "$NATIVE" = 0 ]; then \
      mkdir -p /opt/evalk; touch /opt/evalk/prebuilt; \
    else \
      uv pip install cmake scikit-build-core wheel; \
      uv pip install --no-deps --no-build-isolation --reinstall -C build-dir=build ./sgl-kernel; \
    fi
