"""Makes the built-in tasks' pins again, and points each task at its file. It needs uv and Python 3.11.

Usage: python3 tasks/pin.py --vllm CLONE --sglang CLONE

A task shares the pins of the task before it if those satisfy both of its commits. Otherwise it gets a file of its own,
resolved as of its day. Either way, no package is newer than the task.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import tomllib

CATALOGUE = Path(__file__).resolve().parent / "catalogue"
ENVIRONMENTS = CATALOGUE / "environments"
RESOLVER = CATALOGUE.parent.parent / "orchestrator/host/executor/install/resolve.py"
REQUIREMENTS_FILE = re.compile(r"requirements[^/]*\.txt|requirements/[^/]*\.txt|python/pyproject\.toml")


@dataclass
class Task:
    path: Path
    engine: str
    as_of: str
    python: str
    commits: list[str]


def read_task(path: Path) -> Task:
    table = tomllib.loads(path.read_text())
    return Task(
        path=path,
        engine=table["profile"],
        as_of=table["image"]["args"]["AS_OF"],
        python=table["workload"][0]["python"],
        commits=[table["parent_commit"], table["human_commit"]],
    )


def git(clone: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", str(clone), *arguments], text=True)


def copy_requirements(clone: Path, commit: str, folder: Path) -> None:
    for name in git(clone, "ls-tree", "-r", "--name-only", commit).splitlines():
        if REQUIREMENTS_FILE.fullmatch(name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(git(clone, "show", f"{commit}:{name}"))


def resolve(task: Task, clone: Path, *options: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as scratch:
        trees = [Path(scratch) / commit for commit in task.commits]
        for tree in trees:
            copy_requirements(clone, tree.name, tree)
        command = [sys.executable, str(RESOLVER), task.engine, *map(str, trees)]
        command += ["--as-of", task.as_of, "--python", task.python, *options]
        return subprocess.run(command, capture_output=True, text=True)


def can_share(task: Task, clone: Path, pins: Path) -> bool:
    needed = resolve(task, clone, "--within", str(pins))
    return needed.returncode == 0 and set(needed.stdout.split()) <= set(pins.read_text().split())


def write_pins(task: Task, clone: Path, folder: Path) -> Path:
    resolved = resolve(task, clone)
    if resolved.returncode != 0:
        sys.exit(f"{task.path.stem} does not resolve:\n{resolved.stderr}")
    pins = folder / f"{task.path.stem}.txt"
    pins.write_text(f"# Made by tasks/pin.py, as of {task.as_of}.\n{resolved.stdout}")
    return pins


def pin_engine(tasks: list[Task], clone: Path, folder: Path) -> dict[Path, str]:
    """Writes files of pins into the folder. Returns the name of each task's file, by the task's path."""
    names = {}
    pins = None
    for task in sorted(tasks, key=lambda task: (task.as_of, task.path)):
        if pins is None or not can_share(task, clone, pins):
            pins = write_pins(task, clone, folder)
        print(f"{task.path.stem}: {pins.name}", flush=True)
        names[task.path] = pins.name
    return names


def replace_pins(folder: Path, names: dict[Path, str]) -> None:
    ENVIRONMENTS.mkdir(exist_ok=True)
    for old in ENVIRONMENTS.iterdir():
        old.unlink()
    for new in folder.iterdir():
        (ENVIRONMENTS / new.name).write_text(new.read_text())
    for path, name in names.items():
        line = f'requirements = "{ENVIRONMENTS.name}/{name}"'
        path.write_text(re.sub(r"(?m)^requirements = .*$", line, path.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--vllm", required=True, type=Path, metavar="CLONE")
    parser.add_argument("--sglang", required=True, type=Path, metavar="CLONE")
    clones = vars(parser.parse_args())
    tasks = [read_task(path) for path in CATALOGUE.glob("*.toml")]

    # Nothing in the catalogue changes until every task has resolved.
    with tempfile.TemporaryDirectory() as scratch:
        names = {}
        for engine, clone in clones.items():
            of_engine = [task for task in tasks if task.engine == engine]
            names.update(pin_engine(of_engine, clone, Path(scratch)))
        replace_pins(Path(scratch), names)


if __name__ == "__main__":
    main()
