"""Prints exact pins for vLLM or SGLang, as the package index stood on a given day. It needs uv.

The pins hold all that the engine's trees ask for, with what their builds and benchmarks need, but not the engine.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

# Where vLLM has kept each of its two lists, the latest place first.
VLLM_RUN_FILES = ["requirements/cuda.txt", "requirements-cuda.txt", "requirements.txt"]
VLLM_BUILD_FILES = ["requirements/build.txt", "requirements-build.txt"]

# The benchmarks import these without declaring them. Triton imports setuptools as it runs.
FOR_BENCHMARKS = ["aiohttp", "datasets", "pandas", "pillow", "setuptools"]
FOR_SGLANG_KERNELS = ["cmake", "ninja", "scikit-build-core", "wheel"]

NEVER_INSTALLED = [
    # Its releases were deleted, and another upload has since taken the name. engine.py writes a stand-in.
    "pyairports",
    # Its installer downloads a library from GitHub. Without it, vLLM takes the NCCL that comes with PyTorch.
    "vllm-nccl-cu12",
]

# A date keeps out later releases, but cannot bring back deleted ones.
DELETED_XGRAMMARS = ["xgrammar==0.1.15", "xgrammar==0.1.16"]
NEXT_XGRAMMAR = "xgrammar==0.1.17"
NEXT_XGRAMMAR_IS_OUT_BY = "2025-03-31T00:00:00Z"


def first_file(tree: Path, names: list[str]) -> Path:
    for name in names:
        if (tree / name).is_file():
            return tree / name
    sys.exit(f"error: the tree has none of {', '.join(names)}")


def declared(engine: str, tree: Path) -> list[str]:
    """The arguments with which uv reads what a tree asks for."""
    if engine == "sglang":
        return [str(tree / "python/pyproject.toml")]
    return [str(first_file(tree, VLLM_RUN_FILES)), str(first_file(tree, VLLM_BUILD_FILES))]


def asks_for_deleted_xgrammar(tree: Path) -> bool:
    for path in [*tree.glob("requirements*.txt"), *tree.glob("requirements/common.txt")]:
        text = path.read_text().replace(" ", "")
        if any(pin in text for pin in DELETED_XGRAMMARS):
            return True
    return False


def write_lines(path: Path, lines: list[str]) -> str:
    path.write_text("".join(f"{line}\n" for line in lines))
    return str(path)


def uv_command(options: argparse.Namespace, scratch: Path) -> list[str]:
    command = ["uv", "pip", "compile", "--quiet", "--no-header", "--no-annotate", "--no-sources"]
    command += ["--python-version", options.python, "--python-platform", "x86_64-manylinux_2_35"]
    command += ["--exclude-newer", f"{options.as_of}T23:59:59Z"]
    command += ["--excludes", write_lines(scratch / "excludes.txt", NEVER_INSTALLED)]
    if options.within:
        command += ["--constraints", str(options.within)]
    if any(asks_for_deleted_xgrammar(tree) for tree in options.trees):
        command += ["--overrides", write_lines(scratch / "overrides.txt", [NEXT_XGRAMMAR])]
        command += ["--exclude-newer-package", f"xgrammar={NEXT_XGRAMMAR_IS_OUT_BY}"]

    undeclared = list(FOR_BENCHMARKS)
    if options.engine == "sglang":
        command += ["--extra", "srt", "--no-emit-package", "sglang"]
        undeclared += FOR_SGLANG_KERNELS
    command.append(write_lines(scratch / "undeclared.in", undeclared))
    for tree in options.trees:
        command += declared(options.engine, tree)
    return command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=["vllm", "sglang"])
    parser.add_argument("trees", nargs="+", type=Path)
    parser.add_argument("--as-of", required=True, help="no package is newer than this day, such as 2025-01-02")
    parser.add_argument("--python", required=True, help="a version, such as 3.10")
    parser.add_argument("--within", type=Path, help="pins that the result must not contradict")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(subprocess.run(uv_command(options, Path(scratch))).returncode)


if __name__ == "__main__":
    main()
