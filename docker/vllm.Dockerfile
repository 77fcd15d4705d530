# vLLM at one commit, for NVIDIA GPUs. The scripts are in orchestrator/host/executor/install.

# A CUDA development image on Ubuntu 22.04.
ARG BASE
FROM ${BASE}

COPY install/system.sh /opt/evalk/install/
RUN sh /opt/evalk/install/system.sh

ENV UV_NO_CACHE=1 MAX_JOBS=4 VIRTUAL_ENV=/opt/venv PATH=/opt/venv/bin:/evalk/engine/site/bin:$PATH
WORKDIR /evalk/tree

# The host's way to its package index.
ARG UV_DEFAULT_INDEX UV_INDEX UV_EXTRA_INDEX_URL UV_INSECURE_HOST UV_HTTP_TIMEOUT \
    PIP_INDEX_URL PIP_TRUSTED_HOST PIP_CERT SSL_CERT_FILE

# The pins come before the tree, so that tasks with the same pins share this layer.
ARG PYTHON=python3
COPY install /opt/evalk/install
RUN sh /opt/evalk/install/install.sh /opt/venv "$PYTHON" /opt/evalk/install/requirements.txt

COPY tree /evalk/tree
ARG AS_OF VERSION WHEEL NATIVE REHEARSAL NEAREST_RELEASE CUDA_ARCHS=9.0
ENV UV_EXCLUDE_NEWER=${AS_OF} SETUPTOOLS_SCM_PRETEND_VERSION=${VERSION} TORCH_CUDA_ARCH_LIST=${CUDA_ARCHS}
RUN ENGINE=vllm sh /opt/evalk/install/in_image.sh /evalk/tree
