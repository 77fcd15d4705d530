"""Imports an engine, its compiled kernels, and those of the given files that are in its package.

Usage: import_engine.py MODULE [FILE...]
"""

import importlib
import sys
from pathlib import Path


def main() -> None:
    # The engine may be importable only from the root of its tree.
    sys.path.append(".")
    engine = importlib.import_module(sys.argv[1])
    package = Path(engine.__file__ or ".").resolve().parent

    # vLLM only warns if its kernels do not load.
    if any(package.glob("_C.*so")):
        importlib.import_module("torch")
        importlib.import_module(f"{engine.__name__}._C")

    for name in sys.argv[2:]:
        path = Path(name).resolve()
        if path.exists() and package in path.parents and path.stem != "__main__":
            parts = [engine.__name__, *path.relative_to(package).with_suffix("").parts]
            importlib.import_module(".".join(part for part in parts if part != "__init__"))


if __name__ == "__main__":
    main()
