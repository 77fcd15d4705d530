"""Reading a large store."""

from __future__ import annotations

import re
from collections.abc import Iterator

from project import REPORT, Finding, Project, measure

SAMPLES = 8
TASKS = 50
AGENTS = 5
DIFF = "".join(f"{'+- '[line % 3]}        hidden_states = self.layer_{line}(hidden_states)\n" for line in range(200))
# Asking for a height makes the browser lay the page out first.
OPENED = """<script>onload = () => {
  document.body.textContent = document.body.offsetHeight && `opened in ${performance.now()} ms`; }</script>"""


def grow(project: Project, samples: int) -> None:
    """Copies one real sitting, with all its launches and steps, under other tasks and agents."""
    if not (project.folder / "home").exists():
        project.add_task("t", REPORT, samples=SAMPLES)
        project.sweep("--executor=process")
    [(copies, launches)] = project.query("SELECT max(run_id), sum(run_id = 1) FROM launches")
    task = f"'t' || (n % {TASKS})"
    changes = {
        "runs": {"id": "n + 1", "task_id": task},
        "launches": {"id": f"id + n * {launches}", "run_id": "n + 1"},
        "steps": {"launch_id": f"launch_id + n * {launches}"},
        "samples": {
            "id": f"id + n * {SAMPLES}",
            "run_id": "n + 1",
            "item_id": task,
            "agent_name": f"'a' || (n / {TASKS} % {AGENTS})",
            "sample_index": f"sample_index + {SAMPLES} * (n / {AGENTS * TASKS})",
        },
    }
    numbers = (
        f"WITH RECURSIVE c(n) AS (SELECT {copies} UNION ALL SELECT n + 1 FROM c WHERE n + 1 < {samples // SAMPLES})"
    )
    for table, changed in changes.items():
        names = [name for (name,) in project.query("SELECT name FROM pragma_table_info(?)", table) if name != "uid"]
        values = ", ".join(changed.get(name, name) for name in names)
        first = {"runs": "id = 1", "steps": f"launch_id <= {launches}"}.get(table, "run_id = 1")
        project.query(
            f"{numbers} INSERT INTO {table} ({', '.join(names)}) SELECT {values} FROM c, {table} WHERE {first}"
        )


def scale(project: Project) -> Iterator[Finding]:
    commands = [["report"], ["export"], ["export", "--format=parquet"]]
    costs = []
    for samples in 10_000, 100_000:
        grow(project, samples)
        costs.append([min(project.evalk(*command) for _ in range(2)) for command in commands])
    for command, small, large in zip(commands, *costs, strict=True):
        growth = large.seconds / small.seconds
        found = f"{growth:.1f}x ({large.seconds:.1f} s, {small.seconds:.2f} s); {large.peak_mb:.0f} MB"
        name = f"`{' '.join(command)}` on 100,000 samples, against 10,000"
        yield Finding(name, "at most 12x; under 500 MB", found, growth <= 12 and large.peak_mb < 500)


def page(project: Project) -> Iterator[Finding]:
    grow(project, 2000)
    project.query("UPDATE blobs SET bytes = ? WHERE sha256 IN (SELECT patch FROM samples)", DIFF.encode())
    project.evalk("report", "--html=page.html")
    file = project.folder / "page.html"
    file.write_text(file.read_text() + OPENED)
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--user-data-dir=profile"]
    measure(["chromium", *options, "--window-size=1280,900", "--dump-dom", file.as_uri()], project.folder)
    opened = re.search(r"opened in ([0-9.]+) ms", (project.folder / "output").read_text())
    seconds = float(opened[1]) / 1000 if opened else float("inf")
    found = f"{seconds:.2f} s ({file.stat().st_size / 1e6:.0f} MB)"
    yield Finding("The page with 2,000 samples, loaded and laid out in Chromium", "under 2 s", found, seconds < 2)
