"""Makes a bare vLLM tree look installed, so that vLLM detects the GPU by itself.

vLLM settles for an unknown platform when it cannot read its own version. Its Triton kernels then take the tile sizes
of an old GPU, which would slow the parent unfairly.
"""

from __future__ import annotations

import atexit
import shutil
import sys
import tempfile
from pathlib import Path
from types import ModuleType

METADATA = "Metadata-Version: 2.1\nName: vllm\nVersion: 0.0.0\n"


def pretend_installed() -> None:
    """Call this before importing vLLM."""
    folder = tempfile.mkdtemp(prefix="installation-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    record = Path(folder, "vllm-0.0.0.dist-info")
    record.mkdir()
    (record / "METADATA").write_text(METADATA)
    sys.path.append(folder)

    # The CUDA platform imports the compiled extension only to register its operators.
    sys.modules["vllm._C"] = ModuleType("vllm._C")
