"""Proves that the built-in focused workloads can judge, and prints the table in docs/focused.md.

For each task, the human's change must pass, a patch that adds a comment must fail, and the plausible mistake in
`wrong/` must be `incorrect`. Exits 1 if any does not. Running it again takes up what is left. It needs Python 3.11.
"""

from __future__ import annotations

import argparse
import difflib
import json
import math
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any, Dict

import tomllib

Json = Dict[str, Any]

WRONG_VARIANTS = Path(__file__).parent / "wrong"
FITTING_PASSES = 50
HEADER = ["Task", "Parent, ms", "Human's speedup", "Noise", "Human's change", "No-op", "Wrong variant"]


def git(clone: str, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", clone, *arguments], text=True)


def clone_with(commit: str, clones: list[str]) -> str:
    for clone in clones:
        if subprocess.run(["git", "-C", clone, "cat-file", "-e", commit], capture_output=True).returncode == 0:
            return clone
    raise SystemExit(f"no --repo has the commit {commit}")


def diff(path: str, old: str, new: str) -> str:
    return "".join(difflib.unified_diff(old.splitlines(True), new.splitlines(True), f"a/{path}", f"b/{path}"))


def three_patches(task: Json, clone: str) -> list[str]:
    """The human's change, the no-op, and the human's change with the mistake in it."""
    parent = task["parent_commit"]
    human = task["human_commit"]
    mistake = tomllib.loads((WRONG_VARIANTS / f"{task['id']}.toml").read_text())
    path = mistake["path"]
    parents_file = git(clone, "show", f"{parent}:{path}")
    humans_file = git(clone, "show", f"{human}:{path}")
    if humans_file.count(mistake["old"]) != 1:
        raise SystemExit(f"{task['id']}: `old` must occur exactly once in {path}")
    wrong_file = humans_file.replace(mistake["old"], mistake["new"])
    changes = ["diff-tree", "--patch", "--binary", parent, human]
    humans_other_files = git(clone, *changes, "--", f":(exclude){path}")
    return [
        git(clone, *changes),
        diff(path, parents_file, parents_file + "# This comment is the only change.\n"),
        diff(path, parents_file, wrong_file) + humans_other_files,
    ]


def judge(task: Json, args: argparse.Namespace, options: list[str]) -> list[Json]:
    """The rows of the three patches."""
    clone = clone_with(task["human_commit"], args.repo)
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as patches:
        for index, patch in enumerate(three_patches(task, clone)):
            row = {"item_id": task["id"], "sample_index": index, "agent_name": "proof", "model_patch": patch}
            print(json.dumps(row), file=patches, flush=True)
        command = [args.evalk, "run", "--home", args.home, "--task", task["id"], "--workload", "focused"]
        command += ["--repo", clone, "--patches", patches.name, "--json", *options]
        output = subprocess.run(command, stdout=subprocess.PIPE).stdout
    if not output:
        raise SystemExit(f"{task['id']} could not be run")
    rows: list[Json] = json.loads(output)["samples"]
    return rows


def noise(home: str, row: Json) -> str:
    """The relative standard deviation of a launch, once each arm's level and each block's have been taken out."""
    query = """SELECT tree, block, reading FROM launches JOIN steps ON launch_id = id
               WHERE run_id = ? AND phase = 'timed' AND cause IS NULL AND role = 'round'"""
    with closing(sqlite3.connect(Path(home) / "evalk.db")) as database:
        launches = database.execute(query, [row["run_id"]]).fetchall()
    residuals = [math.log(json.loads(reading)["metrics"][row["metric"]]) for _, _, reading in launches]
    groups = defaultdict(list)
    for position, (tree, block, _) in enumerate(launches):
        groups[tree].append(position)
        groups[block].append(position)
    # Not every arm is in every block, so the least-squares fit takes several passes.
    for _ in range(FITTING_PASSES):
        for positions in groups.values():
            mean = statistics.fmean(residuals[position] for position in positions)
            for position in positions:
                residuals[position] -= mean
    degrees_of_freedom = len(launches) - len(groups) + 1
    return f"{math.sqrt(sum(residual**2 for residual in residuals) / degrees_of_freedom):.1%}"


def cells(rows: list[Json], home: str) -> list[str]:
    human, no_op, wrong = rows
    if human["human_speedup_low"] is None:
        figures = ["-", "-", "-"]
    else:
        speedup = "{human_speedup:.2f}x ({human_speedup_low:.2f}-{human_speedup_high:.2f})".format(**human)
        figures = [f"{human['parent_value']:.0f}", speedup, noise(home, human)]
    outcomes = [human["verdict"], no_op["verdict"], wrong["reason"]]
    return [f"`{human['task_id']}`", *figures, *(outcome or "not judged" for outcome in outcomes)]


def is_proved(rows: list[Json]) -> bool:
    human, no_op, wrong = rows
    no_op_fails_on_speed = no_op["reason"] in ("not_faster", "below_human", "slower")
    return bool(human["verdict"] == "pass" and no_op_fails_on_speed and wrong["reason"] == "incorrect")


def print_row(row: list[str]) -> None:
    print("|", " | ".join(row), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `evalk run`.", allow_abbrev=False)
    parser.add_argument("--evalk", default="evalk", help="the program")
    parser.add_argument("--home", required=True, help="a home for the proof's results")
    parser.add_argument("--repo", action="append", required=True, help="a clone of vLLM or SGLang; may be given again")
    parser.add_argument("--task", nargs="+", help="by id [default: all that need no GPU]")
    args, options = parser.parse_known_args()

    listed = json.loads(subprocess.check_output([args.evalk, "tasks", "list", "--json"]))
    tasks = {task["id"]: task for task in listed if "focused" in task["workloads"]}
    chosen = args.task or [name for name, task in tasks.items() if task["focused"]["gpus"] == 0]
    for name in chosen:
        if name not in tasks:
            parser.error(f"{name} is not the id of a task with a focused workload")
    print_row(HEADER)
    print_row(["---"] * len(HEADER))
    unproved = []
    for name in chosen:
        rows = judge(tasks[name], args, options)
        print_row(cells(rows, args.home))
        if not is_proved(rows):
            unproved.append(name)
    if unproved:
        sys.exit(f"not proved: {', '.join(unproved)}")


main()
