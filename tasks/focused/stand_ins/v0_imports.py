"""Imports a vLLM tree of 2024 that is neither built nor installed, without a GPU."""

from __future__ import annotations

import importlib
import importlib.metadata
import os
import sys
from types import ModuleType
from typing import Any

installed_version = importlib.metadata.version


def import_without_gpu() -> Any:
    """Returns the `vllm` module."""
    # Without these, vLLM reports usage and opens a socket to learn its own address.
    os.environ["VLLM_NO_USAGE_STATS"] = "1"
    os.environ["VLLM_HOST_IP"] = "127.0.0.1"
    os.environ["HOST_IP"] = "127.0.0.1"

    # These look for optional packages, and must not find the empty ones below.
    importlib.import_module("torch")
    importlib.import_module("transformers")
    importlib.import_module("mistral_common.audio")
    importlib.metadata.version = version

    # These serve kernels, the GPU's driver, audio and guided decoding. Some trees import
    # them on the way to the engine, but no workload calls them.
    add_module("vllm._C", ops=None, cache_ops=None, cuda_utils=None)
    add_module("pynvml")
    add_module("librosa")
    add_module("soundfile")
    add_module(
        "vllm.model_executor.guided_decoding.outlines_decoding",
        get_outlines_guided_decoding_logits_processor=None,
        get_local_outlines_guided_decoding_logits_processor=None,
    )

    vllm = importlib.import_module("vllm")
    replace_everywhere("cuda_device_count_stateless", lambda: 1)
    replace_everywhere("is_pin_memory_available", lambda: False)
    # The real one binds every interface to find a port, which only the real worker uses.
    replace_everywhere("get_open_port", lambda: 0)
    return vllm


def version(distribution_name: str) -> str:
    """Gives the tree a version, from which vLLM tells which device it was built for."""
    if distribution_name == "vllm":
        return "0"
    return installed_version(distribution_name)


def add_module(name: str, **members: Any) -> None:
    module = ModuleType(name)
    vars(module).update(members)
    sys.modules[name] = module


def replace_everywhere(name: str, function: Any) -> None:
    """Replaces a function of vLLM's, also in the modules that have imported it by name."""
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("vllm.") and name in vars(module):
            setattr(module, name, function)
