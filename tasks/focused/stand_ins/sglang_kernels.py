"""Placeholders for the compiled kernels that SGLang imports, so that it can be imported without them.

SGLang takes its kernels from `sgl_kernel` on a machine with a GPU and from vLLM on one without. Any name can be
imported from a placeholder, and calling it is an error.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

# The rest of vLLM stays missing, which SGLang allows.
MODULES = [
    "sgl_kernel",
    "sgl_kernel.flash_attn",
    "vllm",
    "vllm._custom_ops",
    "vllm.model_executor.layers.activation",
    "vllm.model_executor.layers.layernorm",
]


class Placeholder(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)

        def missing_kernel(*arguments: Any, **keywords: Any) -> NoReturn:
            raise NotImplementedError(f"{self.__name__}.{name} is not available to this workload.")

        return missing_kernel


def install_placeholders() -> None:
    """Call this before importing SGLang."""
    for name in MODULES:
        module = Placeholder(name)
        module.__spec__ = ModuleSpec(name, loader=None)
        sys.modules[name] = module
