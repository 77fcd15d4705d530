"""Makes the tree in the current folder take over from an installed copy of the same commit.

Usage: adopt.py MODULE. Checks the copy's Python files against the tree's, gives the tree the compiled and generated
files that only the copy has, and puts the tree first on the path of every later Python.
"""

from __future__ import annotations

import importlib.util
import os
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import NoReturn

# A wheel leaves out a few of the tree's files, but not many.
LEAST_SHARE_INSTALLED = 0.9


def refuse(problem: str) -> NoReturn:
    sys.exit(f"WrongCommitError: {problem}")


def files(package: Path) -> set[Path]:
    found = (path.relative_to(package) for path in package.rglob("*") if path.is_file())
    return {path for path in found if "__pycache__" not in path.parts}


def main(module: str) -> None:
    spec = importlib.util.find_spec(module)
    if spec is None or not spec.submodule_search_locations:
        refuse(f"it has no package `{module}`")
    installed = Path(next(iter(spec.submodule_search_locations)))
    candidates = [*Path.cwd().glob(f"{module}/__init__.py"), *Path.cwd().glob(f"*/{module}/__init__.py")]
    if not candidates:
        refuse(f"the tree has no package `{module}`")
    package = candidates[0].parent

    ours, theirs = files(package), files(installed)
    sources = {path for path in ours if path.suffix == ".py"}
    for path in sorted(sources & theirs):
        if (package / path).read_bytes() != (installed / path).read_bytes():
            refuse(f"its {module}/{path} differs from the parent commit's")
    if len(sources & theirs) < LEAST_SHARE_INSTALLED * len(sources):
        refuse(f"it lacks {module}/{min(sources - theirs)} and {len(sources - theirs) - 1} more of the parent's files")

    for path in theirs - ours:
        (package / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(installed / path, package / path)
    site_packages = Path(sysconfig.get_path("purelib"))
    site_packages.mkdir(parents=True, exist_ok=True)
    (site_packages / "zz_evalk.pth").write_text(f"import sys; sys.path.insert(0, {os.fspath(package.parent)!r})\n")


if __name__ == "__main__":
    main(sys.argv[1])
