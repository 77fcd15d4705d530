"""Usage: evalk_host.py SCRIPT. Calls a task's script as evalk asks, over the socket that is its standard input.

A question is a topic and a payload, and a reply is one item. Each of the three comes after its length. Anything that
goes wrong ends the process with a traceback, which evalk reads from the log.

In an arm this shares the patch's process, so nothing here is trusted: the clock and the comparison are elsewhere.
"""

from __future__ import annotations

import importlib.util
import os
import sys
import traceback
from glob import escape, glob
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from io import BufferedReader
from typing import Any, Callable, NoReturn

from evalk_difference import first_difference
from evalk_plain import LENGTH, decode, encode

REQUIRED = ("inputs(seed)", "prepare()", "run(state, inputs)")
MODULE_NAME = "evalk_script"


class MissingFunctionError(Exception):
    pass


class OwnModules:
    """Finds the task's own modules before any others. A place on `sys.path` would not do: a folder with no
    `__init__.py` loses to a package of the same name anywhere on the path, and a patch could add one."""

    def __init__(self, folders: list[str]) -> None:
        self.folders = folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, self.folders) if path is None else None
        if spec is None or spec.loader is not None:
            return spec
        places = [os.path.join(folder, name) for folder in self.folders]
        spec.submodule_search_locations = places
        has_python = any(glob(os.path.join(escape(place), "**", "*.py"), recursive=True) for place in places)
        return spec if has_python else None


class Host:
    """Each public method answers the topic of the same name."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.script: Any = None
        self.state: object = None
        self.is_prepared = False
        self.held_inputs = bytearray()
        self.held_answer = bytearray()

    def load(self, _: bytearray) -> list[bytes]:
        own_folders = [os.path.dirname(self.path), os.environ["EVALK_FILES"]]
        sys.meta_path.insert(0, OwnModules(own_folders))
        # An engine's worker process may import this program again, and must then find its modules.
        sys.path.append(sys.path[0])
        sys.path[0] = os.getcwd()
        sys.argv = [self.path]
        spec = importlib.util.spec_from_loader(MODULE_NAME, SourceFileLoader(MODULE_NAME, self.path))
        assert spec is not None and spec.loader is not None
        self.script = sys.modules[MODULE_NAME] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.script)
        for function in REQUIRED:
            if not callable(getattr(self.script, function.partition("(")[0], None)):
                raise MissingFunctionError(f"it does not define `{function}`")
        return []

    def inputs(self, seed: bytearray) -> list[bytes]:
        return encode(self.script.inputs(int(seed)), "inputs")

    def prepare(self, _: bytearray) -> list[bytes]:
        self.state = self.script.prepare()
        self.is_prepared = True
        return []

    def run(self, inputs: bytearray) -> list[bytes]:
        return encode(self.script.run(self.state, decode(inputs)), "answer")

    def hold_inputs(self, inputs: bytearray) -> list[bytes]:
        self.held_inputs = inputs
        return []

    def hold_answer(self, answer: bytearray) -> list[bytes]:
        self.held_answer = answer
        return []

    def judge(self, message: bytearray) -> list[bytes]:
        """What is wrong with an answer to the held inputs, where the parent gave the held answer. Empty if nothing."""
        expected = decode(self.held_answer)
        actual = decode(message)
        # Found first, since the script's functions may change what they are given.
        difference = first_difference(expected, actual, [])
        if hasattr(self.script, "verify"):
            if not self.is_prepared:
                self.prepare(bytearray())
            problem = refusal("verify", self.script.verify(self.state, decode(self.held_inputs), actual), difference)
        elif hasattr(self.script, "same"):
            problem = refusal("same", self.script.same(expected, actual), difference)
        else:
            problem = difference or ""
        return [problem.encode(errors="backslashreplace")]

    def exit(self, _: bytearray) -> list[bytes]:
        leave(0)


def refusal(function: str, verdict: object, difference: str | None) -> str:
    if verdict:
        return ""
    return f"{function}() returns {verdict!r}" + (f"; {difference}" if difference else "")


def leave(code: int) -> NoReturn:
    """Exits at once. An engine may have left threads that would keep the process alive."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(code)


def read_exactly(socket: BufferedReader, length: int) -> bytearray:
    item = bytearray(length)
    if socket.readinto(item) != length:
        raise EOFError("evalk has hung up")
    return item


def read_item(socket: BufferedReader) -> bytearray:
    (length,) = LENGTH.unpack(read_exactly(socket, LENGTH.size))
    return read_exactly(socket, length)


def main() -> None:
    # Moved off the standard input, so that neither the engine nor its child processes read from it.
    socket = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    questions = open(socket, "rb")
    replies = open(socket, "wb", closefd=False)
    host = Host(sys.argv[1])
    while True:
        answer: Callable[[bytearray], list[bytes]] = getattr(host, read_item(questions).decode())
        pieces = answer(read_item(questions))
        replies.writelines([LENGTH.pack(sum(map(len, pieces))), *pieces])
        replies.flush()


if __name__ == "__main__":
    try:
        main()
    except Exception:
        traceback.print_exc()
        leave(1)
