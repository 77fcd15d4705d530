"""Installed as `sitecustomize` in an untimed launch. Notes which of the arm's changed functions are called,
and what the benchmark's own code prints.

Everything is written down at once, since the process may well be killed.
"""

from __future__ import annotations

import io
import json
import os
import sys
import threading
from importlib.machinery import PathFinder
from types import CodeType, FrameType
from typing import Any

MODULE = "<module>"
TORCH_COMPILE = "compile_subgraph"


class Tracer:
    def __init__(self, folder: str) -> None:
        self.hits = os.path.join(folder, "hits")
        with open(os.path.join(folder, "targets.json"), encoding="utf-8") as file:
            targets = json.load(file)

        def in_tree(path: str) -> str:
            return os.path.realpath(os.path.join(folder, os.pardir, "tree", path))

        self.tree = in_tree("") + os.sep
        self.benchmark = set(map(in_tree, targets["benchmark"]))
        # By a code object's name, then its file and line. A module is known by its file alone.
        self.waiting: dict[str, dict[tuple[str, int], str]] = {MODULE: {}, TORCH_COMPILE: {}}
        for index, target in enumerate(targets["watched"]):
            name = target["name"].rpartition(".")[2]
            self.waiting.setdefault(name, {})[in_tree(target["path"]), target["line"]] = str(index)
        self.seen: set[tuple[str, str, int]] = set()
        self.note("started")

    def note(self, line: str) -> None:
        try:
            with open(self.hits, "a", encoding="utf-8", errors="replace") as file:
                file.write(line + "\n")
        except OSError:
            pass

    def print(self, *values: object, **options: Any) -> None:  # noqa: ANN401
        text = io.StringIO()
        print(*values, file=text, sep=options.get("sep"))
        self.note("\n".join(f"> {line}" for line in text.getvalue().splitlines()))
        print(*values, **options)

    def examine(self, frame: FrameType) -> None:
        code = frame.f_code
        key = (code.co_name, code.co_filename, code.co_firstlineno)
        if key in self.seen:
            return
        self.seen.add(key)
        path = os.path.realpath(code.co_filename)
        # No patch reaches a program that was started from outside the tree, so it is as good as protected.
        is_outside_program = frame.f_globals.get("__name__") == "__main__" and not path.startswith(self.tree)
        if code.co_name == MODULE and (path in self.benchmark or is_outside_program):
            frame.f_globals["print"] = self.print
        hit = self.waiting[code.co_name].get((path, 0 if code.co_name == MODULE else code.co_firstlineno))
        if hit or (code.co_name == TORCH_COMPILE and "_dynamo" in code.co_filename):
            self.note(hit or "compiled")

    def start(self) -> None:
        waiting, examine = self.waiting, self.examine
        monitoring = getattr(sys, "monitoring", None)

        def on_start(code: CodeType, _offset: int) -> object:
            if code.co_name in waiting:
                examine(sys._getframe(1))
            return monitoring and monitoring.DISABLE

        def on_call(frame: FrameType, _event: str, _argument: object) -> None:
            if frame.f_code.co_name in waiting:
                examine(frame)

        if monitoring:
            # From Python 3.12 on, a function costs nothing after its first call. Tool 4 has no assigned user.
            monitoring.use_tool_id(4, "evalk")
            monitoring.register_callback(4, monitoring.events.PY_START, on_start)
            monitoring.set_events(4, monitoring.events.PY_START)
        else:
            threading.settrace(on_call)
            sys.settrace(on_call)


def run_the_hidden_hook() -> None:
    """Runs the image's own `sitecustomize`, which this one stands in front of."""
    with open(__file__, "rb") as file:
        this = file.read()
    for folder in sys.path:
        spec = PathFinder.find_spec("sitecustomize", [folder])
        if spec and spec.origin:
            with open(spec.origin, "rb") as file:
                source = file.read()
            if source != this:
                exec(compile(source, spec.origin, "exec"), {"__name__": "sitecustomize", "__file__": spec.origin})
                return


if os.environ.get("EVALK_TRACE"):
    Tracer(os.environ["EVALK_TRACE"]).start()
run_the_hidden_hook()
