"""What evalk adds to the time of a script's iteration."""

from __future__ import annotations

import json
import statistics
from collections.abc import Iterator

from project import Finding, Project

WARM_UPS = 2
# It spins for 100 ms, and prints how long that took by its own clock.
SCRIPT = """import random, time
def inputs(seed):
    return {inputs}
def prepare():
    pass
def run(state, inputs):
    start = time.perf_counter()
    while time.perf_counter() < start + 0.1:
        pass
    print(time.perf_counter() - start)
    return inputs[:10]
"""
SMALL = "random.Random(seed).choices(range(32000), k=100)"
LARGE = "random.Random(seed).randbytes(1_000_000)"


def added_ms(project: Project, inputs: str, executor: str) -> float:
    """The mean of the outside clock less the inside one, over the timed iterations."""
    (project.folder / "spin.py").write_text(SCRIPT.format(inputs=inputs))
    project.evalk("validate", "--task=spin.toml", f"--executor={executor}", "--max-launches=3")
    rounds = project.query(
        """SELECT l.bytes, a.bytes FROM launches JOIN steps ON launch_id = id
           JOIN blobs l ON l.sha256 = log JOIN blobs a ON a.sha256 = answer
           WHERE run_id = (SELECT max(id) FROM runs) AND phase = 'timed' AND role = 'round'"""
    )
    added: list[float] = []
    for log, timings in rounds:
        pairs = list(zip(json.loads(timings)["iterations"], log.split()))
        added += [outside["seconds"] - float(inside) for outside, inside in pairs[WARM_UPS:]]
    return 1000 * statistics.mean(added)


def script(project: Project) -> Iterator[Finding]:
    project.add_task("spin", "", more="script = 'spin.py'\n")
    for inputs, description, executor, target in [
        (SMALL, "100 numbers", "docker", 0.01),
        (SMALL, "100 numbers", "process", 0.01),
        (LARGE, "1 MB of bytes", "docker", 0.05),
    ]:
        added = added_ms(project, inputs, executor)
        share = added / (100 + added)
        measure = f"evalk's share of a script's 100 ms iteration, with {description} as inputs, under `{executor}`"
        yield Finding(measure, f"under {target:.0%}", f"{share:.2%} ({added:.2f} ms)", share < target)
