"""Lets vLLM's GPU code be imported, and keep its tensors on the CPU, on any host."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any


def add_empty_module(name: str) -> Any:
    module = module_from_spec(ModuleSpec(name, loader=None))
    sys.modules[name] = module
    return module


def install() -> None:
    """Call this before anything else imports vLLM."""
    # Some versions import OpenCV on every start, though only videos need it.
    add_empty_module("cv2")

    import vllm.platforms
    from vllm.platforms.interface import UnspecifiedPlatform

    class HostPlatform(UnspecifiedPlatform):
        """No accelerator. vLLM's own CPU platform would turn off features that V1 needs."""

        device_type = "cpu"

        @classmethod
        def get_device_name(cls, device_id: int = 0) -> str:
            return "host"

        @classmethod
        def is_pin_memory_available(cls) -> bool:
            return False

    vllm.platforms._current_platform = HostPlatform()
