"""Counts false passes on real launches: 100 patches that add a comment to the demo's engine.

Usage: no_ops.py EVALK HOME, where `evalk demo` has run in HOME. The human's commit is replaced by the parent, so any
sample that is shown to be faster passes.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

SAMPLES = 100
TASK = """
id = "no-ops"
repo = "minnow.git"
parent_commit = "main~1"
human_commit = "main~1"
gpus = 0
protected = ["bench"]

[server]
command = "python3 -m minnow.server --port $EVALK_PORT"

[[workload]]
name = "serving"
kind = "serving"
command = "python3 bench/serve.py --port $EVALK_PORT --num-prompts 3 --output-len 16 --seed $EVALK_ROUND"
metric = "output_token_throughput_tok_s"
"""


def main(evalk: str, home: Path) -> None:
    task, patches = home / "demo/no-ops.toml", home / "demo/no-ops"
    task.write_text(TASK)
    patches.mkdir(exist_ok=True)
    for index in range(SAMPLES):
        hunk = f'@@ -1,2 +1,3 @@\n """Greedy decoding."""\n+# {index}\n \n'
        (patches / f"{index}.diff").write_text(f"--- a/minnow/decode.py\n+++ b/minnow/decode.py\n{hunk}")

    options = ["--executor=process", "--remeasure", "--json", f"--home={home}"]
    output = subprocess.check_output([evalk, "run", f"--task={task}", f"--patches={patches}", *options])
    rows = json.loads(output)["samples"]
    print("verdicts:", dict(Counter(f"{row['verdict']} ({row['reason']})" for row in rows)))
    print("intervals that cover 1:", sum(row["speedup_low"] <= 1 <= row["speedup_high"] for row in rows))
    print("timed launches:", sum(row["launches"] for row in rows))
    print("estimates:", *(f"{extreme(row['speedup'] for row in rows):.2f}" for extreme in (min, max)))
    print("within 5% of the human or better:", sum(row["vs_human"] != "worse" for row in rows))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
