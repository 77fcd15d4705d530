"""Makes PyTorch tell of an H100, and ends the command at its first real use of one. Every Python process loads this."""

from __future__ import annotations

import importlib.abc
import importlib.util
import os
import signal
import sys
import traceback
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn, Sequence

# evalk looks for this in the command's output.
REACHED = "evalk rehearsal: first use of the GPU, at "
MEMORY = 80 << 30
H100 = SimpleNamespace(name="NVIDIA H100 80GB HBM3", major=9, minor=0, total_memory=MEMORY, multi_processor_count=132)
TREE = os.path.realpath(os.path.join(os.path.dirname(__file__), "../../tree"))


def last_place_in_tree() -> str:
    for frame in reversed(traceback.extract_stack()):
        path = os.path.realpath(frame.filename)
        if path.startswith(TREE + os.sep) and os.path.exists(path):
            return f"{os.path.relpath(path, TREE)}:{frame.lineno}"
    return "a place outside the tree"


def is_importing() -> bool:
    return any(frame.name == "_find_and_load" for frame in traceback.extract_stack())


def stop() -> NoReturn:
    """An engine's worker may be the one that gets here, so the command's whole process group is ended."""
    if is_importing():
        # To stop here would pass a command that has barely begun.
        raise RuntimeError("a module uses the GPU while it is imported, which a rehearsal cannot stand in for")
    os.write(2, f"\n{REACHED}{last_place_in_tree()}\n".encode())
    os.killpg(0, signal.SIGKILL)
    os._exit(1)


def answer_questions(cuda: Any) -> None:  # noqa: ANN401
    cuda.is_available = lambda: True
    cuda.device_count = lambda: len(os.environ["CUDA_VISIBLE_DEVICES"].split(","))
    cuda.current_device = lambda: 0
    cuda.is_bf16_supported = lambda including_emulation=True: True
    cuda.get_device_name = lambda device=None: H100.name
    cuda.get_device_capability = lambda device=None: (H100.major, H100.minor)
    cuda.get_device_properties = lambda device=None: H100
    cuda.mem_get_info = lambda device=None: (MEMORY, MEMORY)

    # PyTorch calls the second before it does any work on a GPU. Its compiler needs them to be two functions.
    cuda.set_device = lambda device: stop()
    cuda._lazy_init = lambda: stop()


class AfterTorch(importlib.abc.MetaPathFinder):
    """Waits for PyTorch to be imported, so that a process that does not need it stays quick."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "torch":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        sys.meta_path.insert(0, self)
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_change(module: ModuleType) -> None:
            execute(module)
            answer_questions(module.cuda)

        spec.loader.exec_module = execute_and_change  # type: ignore[method-assign]
        return spec


# The stand-in for libcuda has none of CUDA's functions, so each must be looked for only when it is called.
sys.setdlopenflags(os.RTLD_LAZY)
sys.meta_path.insert(0, AfterTorch())
