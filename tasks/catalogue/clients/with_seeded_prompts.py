"""Runs vLLM's benchmark of guided decoding with prompts that differ.

Usage: with_seeded_prompts.py BENCHMARK [OPTION...]

That benchmark sends one fixed prompt again and again, so a patch could keep its answer. This puts a line before each
prompt that follows from $EVALK_SEED. The grammar, which is what the benchmark times, stays the same.
"""

from __future__ import annotations

import ast
import os
import random
import sys
from typing import Any

NAMES = "Ada Boris Chen Dara Emil Farah Goran Hana Ivo Jun Kofi Lena Mateo Nia Omar Priya".split()
MOODS = "a delighted,an angry,a bored,a grateful,a worried,a hopeful,an impatient,a proud".split(",")


def opening(dice: random.Random) -> str:
    return f"Ticket {dice.randrange(10**9)} is from {dice.choice(NAMES)}, {dice.choice(MOODS)} customer.\n"


def seed_prompts(benchmark: dict[str, Any]) -> None:
    sample_requests = benchmark["sample_requests"]

    def sample_seeded_requests(tokenizer: Any, args: object) -> object:  # noqa: ANN401
        dice = random.Random(os.environ["EVALK_SEED"])
        requests = sample_requests(tokenizer, args)
        for request in requests:
            request.prompt = opening(dice) + request.prompt
            request.prompt_len = len(tokenizer(request.prompt).input_ids)
        return requests

    benchmark["sample_requests"] = sample_seeded_requests


def main() -> None:
    sys.argv = sys.argv[1:]
    path = sys.argv[0]
    sys.path.insert(0, os.path.dirname(path))
    with open(path, encoding="utf-8") as file:
        *definitions, start = ast.parse(file.read()).body

    # The benchmark reads its options in its last statement, so it cannot be imported and then called.
    benchmark: dict[str, Any] = {"__name__": "__main__", "__file__": path}
    exec(compile(ast.Module(definitions, []), path, "exec", dont_inherit=True), benchmark)
    seed_prompts(benchmark)
    exec(compile(ast.Module([start], []), path, "exec", dont_inherit=True), benchmark)


if __name__ == "__main__":
    main()
