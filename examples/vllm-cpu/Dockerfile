# Everything that vLLM 0.10.0 needs on a CPU, and one small model. vLLM itself is built by evalk, from each arm's tree.
ARG DEBIAN
FROM ${DEBIAN}

RUN apt-get update \
 && apt-get install -y --no-install-recommends ccache g++ git libnuma-dev python3-dev python3-venv \
 && rm -rf /var/lib/apt/lists/*

# The host's certificate bundle, so that the build works behind a mirror with its own authority.
COPY ca-certificates.crt requirements.txt TorchConfig.cmake /opt/setup/
ENV PATH=/opt/venv/bin:$PATH

RUN export SSL_CERT_FILE=/opt/setup/ca-certificates.crt REQUESTS_CA_BUNDLE=/opt/setup/ca-certificates.crt \
 && python3 -m venv /opt/venv \
 && pip install --no-cache-dir uv \
 && uv pip install --no-cache --compile-bytecode --python /opt/venv/bin/python -r /opt/setup/requirements.txt \
 && HF_HUB_DISABLE_XET=1 HF_HUB_DOWNLOAD_TIMEOUT=300 HF_HUB_ETAG_TIMEOUT=300 \
    hf download HuggingFaceTB/SmolLM2-135M-Instruct --include '*.json' '*.txt' '*.safetensors' --local-dir /opt/model

ENV VLLM_TARGET_DEVICE=cpu VLLM_CPU_DISABLE_AVX512=true MAX_JOBS=2 Torch_ROOT=/opt/setup \
    SETUPTOOLS_SCM_PRETEND_VERSION=0.10.0 CCACHE_NOHASHDIR=true
