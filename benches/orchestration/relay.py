"""What the relay changes of a client's figures, and the memory that it takes."""

from __future__ import annotations

import json
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from project import Cost, Finding, Project

MORE = """metric = 'ttft_mean_ms'
files = ['paced.py']
[server]
command = 'python3 $EVALK_FILES/paced.py serve'
[check]
builtin = 'completions'
"""


def validate(project: Project, name: str, arguments: str, launches: int) -> Cost:
    project.add_task(name, f"python3 $EVALK_FILES/paced.py {arguments}", more=MORE, kind="serving")
    return project.evalk("validate", f"--task={name}.toml", "--executor=process", f"--max-launches={launches}")


def pairs(project: Project) -> list[dict[str, dict[str, float]]]:
    """The figures of each timed launch of the last run, with the relay and without."""
    logs = project.query(
        """SELECT bytes FROM launches JOIN steps ON launch_id = id JOIN blobs ON sha256 = log
           WHERE run_id = (SELECT max(id) FROM runs) AND phase = 'timed' AND role = 'round'"""
    )
    return [json.loads(log.partition(b"found")[2].splitlines()[0]) for (log,) in logs]


def mean_and_error(values: list[float]) -> tuple[float, float]:
    return statistics.mean(values), statistics.stdev(values) / len(values) ** 0.5


def relay(project: Project) -> Iterator[Finding]:
    shutil.copy(Path(__file__).with_name("paced.py"), project.folder)
    validate(project, "paced", "ask 3", launches=4)
    found = pairs(project)

    change, error = mean_and_error([pair["relayed"]["tok_s"] / pair["direct"]["tok_s"] - 1 for pair in found])
    measure = "The relay's change to the throughput of 1,000 paced streams"
    yield Finding(measure, "at most 1%", f"{change:+.2%} (standard error {error:.2%})", abs(change) <= 0.01)

    change, error = mean_and_error([pair["relayed"]["ttft_ms"] - pair["direct"]["ttft_ms"] for pair in found])
    measure = "Its change to their mean TTFT"
    yield Finding(measure, "at most 1 ms", f"{change:+.2f} ms (standard error {error:.2f})", abs(change) <= 1)

    peak_mb = validate(project, "flood", "flood", launches=2).peak_mb
    yield Finding(
        "The most memory of any process while a reply has 1 GB", "under 200 MB", f"{peak_mb:.0f} MB", peak_mb < 200
    )
