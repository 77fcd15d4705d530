"""A scratch repository, task and home for a benchmark to run evalk on."""

from __future__ import annotations

import json
import os
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

IMAGE = "evalk-bench/debian"
# The engine is one number, which the workload reports as its time, so that every verdict is clear at once.
REPORT = "read -r steps < engine; echo Avg latency: ${steps}e-6 seconds"
GIT = ["git", "-c", "user.name=evalk", "-c", "user.email=evalk@localhost"]


class Finding(NamedTuple):
    measure: str
    target: str
    found: str
    is_met: bool


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


class Launch(NamedTuple):
    start: float
    seconds: float


def measure(command: list[str], folder: Path) -> Cost:
    """Runs a command that must succeed."""
    with open(folder / "output", "wb") as output, open(folder / "errors", "wb") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{(folder / 'errors').read_text()[-2000:]}")
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e6)


def make_image(base: str) -> None:
    """With what SWE-bench's harness needs, and without its 15 s wait for a container to stop."""
    recipe = f"""FROM {base}
        RUN apt-get update && apt-get install -y --no-install-recommends git python3-minimal
        RUN git init /testbed && cd /testbed && echo 40 > engine && git add . && {" ".join(GIT)} commit -m parent
        STOPSIGNAL SIGKILL"""
    build = ["docker", "build", "--quiet", "--network=host", f"--tag={IMAGE}", "-"]
    subprocess.check_output(build, input=recipe.encode())


def patch(steps: int) -> str:
    return f"--- a/engine\n+++ b/engine\n@@ -1 +1 @@\n-40\n+{steps}\n"


class Project:
    def __init__(self, evalk: str, folder: Path, files: int = 0) -> None:
        self.program, self.folder = evalk, folder
        (folder / "repo").mkdir()
        self.git("init", "--quiet")
        for number in range(files):
            path = folder / f"repo/package{number % 20}/part{number % 13}/module{number}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"value = {number}\n" * 100)

    def git(self, *arguments: str) -> str:
        return subprocess.check_output([*GIT, *arguments], cwd=self.folder / "repo", text=True).strip()

    def add_task(self, name: str, command: str, samples: int = 0, more: str = "", kind: str = "latency") -> None:
        """Each task has a parent of its own, and so its own images."""
        commits = []
        for steps in 40, 20:
            (self.folder / "repo/engine").write_text(f"{steps}\n")
            (self.folder / "repo/task").write_text(f"{self.folder} {name}")
            self.git("add", ".")
            self.git("commit", "--quiet", "--message", name)
            commits.append(self.git("rev-parse", "HEAD"))
        (self.folder / f"{name}.toml").write_text(
            f"id = '{name}'\nrepo = 'repo'\nparent_commit = '{commits[0]}'\nhuman_commit = '{commits[1]}'\ngpus = 0\n"
            f"[image]\nbase = '{IMAGE}'\n"
            f"[[workload]]\nname = 'w'\nkind = '{kind}'\ncommand = {json.dumps(command)}\n{more}"
        )
        with open(self.folder / "patches.jsonl", "a") as patches:
            for index in range(samples):
                row = {"item_id": name, "sample_index": index, "agent_name": "a", "model_patch": patch(index + 1)}
                print(json.dumps(row), file=patches)

    def evalk(self, *arguments: str) -> Cost:
        return measure([self.program, "--home=home", *arguments], self.folder)

    def sweep(self, *arguments: str) -> Cost:
        return self.evalk("sweep", "--task=*.toml", "--patches=patches.jsonl", *arguments)

    def query(self, sql: str, *values: object) -> list[Any]:
        with closing(sqlite3.connect(self.folder / "home/evalk.db", isolation_level=None)) as database:
            return database.execute(sql, values).fetchall()

    def launches(self, which: str = "phase <> 'build'") -> list[Launch]:
        rows = self.query(f"SELECT started_at, duration_s FROM launches WHERE {which} ORDER BY started_at")
        return [Launch(datetime.fromisoformat(start).timestamp(), seconds) for start, seconds in rows]
