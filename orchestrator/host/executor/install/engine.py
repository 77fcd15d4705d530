"""Gives the tree in the current folder what it lacks to run as vLLM or SGLang. The pinned packages must be installed.

It writes only into the tree and into ../engine, so that tasks can share an environment. It reads these variables:

    ENGINE           vllm or sglang
    NATIVE           1 if an arm changes a native file. The parent is then compiled, so that all arms share a compiler
    WHEEL            The address of vLLM's wheel for this commit, if there is one
    VERSION          The last release before the commit. The tree has no git history from which to work it out
    CUDA_ARCHS       The GPUs to compile for
    REHEARSAL        1 if nothing is to be compiled. A release's compiled files then stand in
    NEAREST_RELEASE  That release, unless it is VERSION
    DOWNLOADS        A folder that keeps wheels and the compiler's cache for later builds; optional
"""

from __future__ import annotations

import hashlib
import importlib.metadata
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

TREE = Path.cwd()
ENGINE = TREE.parent / "engine"
# Every launch has this folder on Python's path, and its `bin` on the PATH.
SITE = ENGINE / "site"
PACKAGE = TREE / "vllm"

# A wheel leaves out a few of the tree's files, but not many.
LEAST_SHARE_INSTALLED = 0.9
BYTES_FOR_A_COMPILER = 8_000_000_000
# An S3 bucket answers 403 for a file that it does not have.
NO_SUCH_FILE = (403, 404)
DOWNLOAD_TIMEOUT_S = 120

COMPILE = {
    "vllm": "python setup.py build_ext --inplace",
    "sglang": "uv pip install --offline --no-cache --python python --target ../engine/site --no-deps "
    "--no-build-isolation --reinstall -C build-dir=build ./sgl-kernel",
}


def setting(name: str) -> str:
    return os.environ.get(name, "")


def run(*command: str) -> None:
    if subprocess.run(command).returncode != 0:
        sys.exit(1)


def note_stand_in(text: str) -> None:
    print(f"stood in: {text}")
    with open(ENGINE / "stood_in.txt", "a") as notes:
        print(text, file=notes)


def write_rebuild_script(command: str) -> None:
    """This script is the task's [build] command, which runs for the parent and for each arm with a native change."""
    variables = {
        "SETUPTOOLS_SCM_PRETEND_VERSION": setting("VERSION"),
        "TORCH_CUDA_ARCH_LIST": setting("CUDA_ARCHS") or "9.0",
        "CCACHE_NOHASHDIR": "true",
    }
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    lines.append('export CCACHE_BASEDIR="$PWD" CCACHE_DIR="${CCACHE_DIR:-$PWD/../engine/ccache}"')
    lines.append('export MAX_JOBS="${MAX_JOBS:-4}" CMAKE_BUILD_PARALLEL_LEVEL="${MAX_JOBS:-4}"')
    (ENGINE / "rebuild.sh").write_text("\n".join([*lines, command, ""]))


def compile_engine(engine: str) -> None:
    """The build folder stays in the tree with all that CMake downloaded, since an arm's build has no network."""
    print(f"compiling {engine} from source, which can take hours")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    jobs = min(len(os.sched_getaffinity(0)), memory // BYTES_FOR_A_COMPILER)
    os.environ["MAX_JOBS"] = str(max(jobs, 1))
    if setting("DOWNLOADS"):
        os.environ["CCACHE_DIR"] = os.path.join(setting("DOWNLOADS"), "ccache")

    write_rebuild_script(COMPILE[engine])
    run("sh", str(ENGINE / "rebuild.sh"))
    (ENGINE / "compiled").touch()
    if engine == "vllm":
        os.environ["SETUPTOOLS_SCM_PRETEND_VERSION"] = setting("VERSION")
        run("python", "setup.py", "egg_info", "--egg-base", str(SITE))


def download_wheel(scratch: Path) -> Path | None:
    """Returns None if the host has no such wheel. Any other trouble is an error, or a compile would hide it."""
    address = setting("WHEEL")
    folder = Path(setting("DOWNLOADS") or scratch) / hashlib.sha256(address.encode()).hexdigest()
    wheel = folder / address.rsplit("/", 1)[-1]
    if wheel.exists():
        return wheel

    print(f"downloading {address}")
    try:
        reply = urllib.request.urlopen(address, timeout=DOWNLOAD_TIMEOUT_S)
    except urllib.error.HTTPError as error:
        if error.code not in NO_SUCH_FILE:
            raise
        print("there is no wheel at that address")
        return None
    folder.mkdir(parents=True, exist_ok=True)
    with reply, tempfile.NamedTemporaryFile(dir=folder, delete=False) as partial:
        shutil.copyfileobj(reply, partial)
        if partial.tell() < int(reply.headers.get("Content-Length", 0)):
            raise OSError("the download broke off")
    os.replace(partial.name, wheel)
    return wheel


def unpack(requirement: str, scratch: Path) -> Path:
    """Returns the folder of the unpacked package. Its metadata goes where a launch finds it."""
    # A commit's wheel has one version in its name, and another inside.
    os.environ["UV_SKIP_WHEEL_FILENAME_CHECK"] = "1"
    os.environ["UV_COMPILE_BYTECODE"] = "0"
    target = scratch / "unpacked"
    run("uv", "pip", "install", "--python", sys.executable, "--no-deps", "--target", str(target), requirement)
    for metadata in target.glob("*.dist-info"):
        shutil.copytree(metadata, SITE / metadata.name)
    return target / "vllm"


def files(package: Path) -> set[Path]:
    found = (path.relative_to(package) for path in package.rglob("*") if path.is_file())
    return {path for path in found if "__pycache__" not in path.parts}


def add_to_tree(package: Path, paths: set[Path]) -> None:
    for path in paths:
        (PACKAGE / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(str(package / path), PACKAGE / path)


def adopt_wheel(wheel: Path, scratch: Path) -> None:
    package = unpack(str(wheel), scratch)
    sources = {path for path in files(PACKAGE) if path.suffix == ".py"}
    shared = sources & files(package)
    for path in sorted(shared):
        if (PACKAGE / path).read_bytes() != (package / path).read_bytes():
            sys.exit(f"error: the wheel is not of this commit: its vllm/{path} differs")
    if len(shared) < LEAST_SHARE_INSTALLED * len(sources):
        sys.exit(f"error: the wheel is not of this commit: it lacks vllm/{min(sources - shared)}")
    add_to_tree(package, files(package) - files(PACKAGE))


def is_made_by_build(path: Path) -> bool:
    return path.suffix == ".so" or path.parts[0] in ("vllm_flash_attn", "_version.py", "commit_id.py")


def adopt_release(why: str, scratch: Path) -> None:
    release = setting("NEAREST_RELEASE") or setting("VERSION")
    package = unpack(f"vllm=={release}", scratch)
    add_to_tree(package, set(filter(is_made_by_build, files(package) - files(PACKAGE))))
    note_stand_in(f"the compiled files of vLLM {release}, since {why}")


def install_vllm(scratch: Path) -> None:
    is_rehearsal = setting("REHEARSAL") == "1"
    wheel = None
    why_no_wheel = "the task compiles its own"
    if setting("WHEEL") and setting("NATIVE") != "1":
        try:
            wheel = download_wheel(scratch)
        except OSError as error:
            if not is_rehearsal:
                sys.exit(f"error: cannot download {setting('WHEEL')}: {error}")
            print(f"cannot download it: {error}")
            why_no_wheel = "the commit's wheel is out of reach"

    if wheel:
        adopt_wheel(wheel, scratch)
    elif is_rehearsal:
        adopt_release(why_no_wheel, scratch)
    else:
        compile_engine("vllm")
    write_commands()


def write_commands() -> None:
    """Writes programs such as `vllm`. An installer's would name one Python by its full path."""
    (SITE / "bin").mkdir(exist_ok=True)
    for distribution in importlib.metadata.distributions(name="vllm", path=[str(SITE)]):
        for entry in distribution.entry_points:
            if entry.group == "console_scripts":
                module, function = entry.value.split(":")
                lines = ["#!/usr/bin/env python", f"from {module} import {function}"]
                lines += ['if __name__ == "__main__":', f"    raise SystemExit({function}())", ""]
                program = SITE / "bin" / entry.name
                program.write_text("\n".join(lines))
                program.chmod(0o755)


def install_sglang() -> None:
    if Path(sys.prefix, "stand_ins/bin/nvcc").exists():
        note_stand_in("nvcc, which FlashInfer needs and this host lacks")
    if setting("NATIVE") != "1":
        return
    if setting("REHEARSAL") == "1":
        note_stand_in("the pinned release of sgl-kernel, since the task compiles its own")
    else:
        compile_engine("sglang")


def stand_in_for_pyairports() -> None:
    """outlines 0.0.4x imports this list for one of its ready-made types, which no engine uses."""
    (SITE / "pyairports").mkdir(exist_ok=True)
    (SITE / "pyairports/__init__.py").touch()
    (SITE / "pyairports/airports.py").write_text("AIRPORT_LIST = []\n")


def main() -> None:
    SITE.mkdir(parents=True, exist_ok=True)
    stand_in_for_pyairports()
    write_rebuild_script(": nothing was compiled, so nothing is rebuilt")
    if setting("ENGINE") == "sglang":
        install_sglang()
        return
    with tempfile.TemporaryDirectory(dir=ENGINE) as scratch:
        install_vllm(Path(scratch))


if __name__ == "__main__":
    main()
