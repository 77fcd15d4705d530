"""Imports an engine, its compiled kernels, and those of the given files that are in its package.

Usage: import_engine.py parent|human MODULE [FILE...]

A file that needs a package which is not installed fails the human. In the parent it is taken to be for other hardware,
and is only named.
"""

import importlib
import sys
from pathlib import Path

# evalk looks for this in the output.
LEFT_OUT = "evalk rehearsal: left out "
# Some of SGLang's modules import each other, and work only in the order in which its server loads them.
LOADED_FIRST = {"sglang": "sglang.srt.entrypoints.http_server"}


def import_file(name: str, module: str) -> None:
    try:
        importlib.import_module(module)
    except ModuleNotFoundError:
        if sys.argv[1] == "human":
            raise
        print(f"{LEFT_OUT}{name}")


def main() -> None:
    # The engine may be importable only from the root of its tree.
    sys.path.append(".")
    engine = importlib.import_module(sys.argv[2])
    package = Path(engine.__file__ or ".").resolve().parent

    # vLLM only warns if its kernels do not load.
    if any(package.glob("_C.*so")):
        importlib.import_module("torch")
        importlib.import_module(f"{engine.__name__}._C")

    if engine.__name__ in LOADED_FIRST:
        importlib.import_module(LOADED_FIRST[engine.__name__])
    for name in sys.argv[3:]:
        path = Path(name).resolve()
        if path.exists() and package in path.parents and path.stem != "__main__":
            parts = [engine.__name__, *path.relative_to(package).with_suffix("").parts]
            import_file(name, ".".join(part for part in parts if part != "__init__"))


if __name__ == "__main__":
    main()
