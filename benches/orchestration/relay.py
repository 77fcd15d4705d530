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
command = 'python3 $EVALK_FILES/paced.py serve {pace}'
[check]
builtin = 'completions'
"""


def validate(project: Project, action: str, pace: int, launches: int) -> Cost:
    name = f"{action}-{pace}"
    command = f"python3 $EVALK_FILES/paced.py {action} {pace}"
    project.add_task(name, command, more=MORE.format(pace=pace), kind="serving")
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


def changes(project: Project, pace: int) -> Iterator[Finding]:
    validate(project, "ask", pace, launches=3)
    found = pairs(project)

    change, error = mean_and_error([pair["relayed"]["tok_s"] / pair["direct"]["tok_s"] - 1 for pair in found])
    measure = f"The relay's change to the throughput of 1,000 streams of {pace} tokens a second"
    yield Finding(measure, "at most 1%", f"{change:+.2%} (standard error {error:.2%})", abs(change) <= 0.01)

    change, error = mean_and_error([pair["relayed"]["ttft_ms"] - pair["direct"]["ttft_ms"] for pair in found])
    measure = "Its change to their mean TTFT"
    yield Finding(measure, "at most 1 ms", f"{change:+.2f} ms (standard error {error:.2f})", abs(change) <= 1)


def relay(project: Project) -> Iterator[Finding]:
    shutil.copy(Path(__file__).with_name("paced.py"), project.folder)
    yield from changes(project, pace=10)
    yield from changes(project, pace=25)

    peak_mb = validate(project, "flood", pace=1, launches=2).peak_mb
    measure = "The most memory of any process while a reply has 1 GB"
    yield Finding(measure, "under 200 MB", f"{peak_mb:.0f} MB", peak_mb < 200)
