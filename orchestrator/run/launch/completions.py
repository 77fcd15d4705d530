"""The built-in check: prints a server's greedy completions of fixed prompts, as JSON.

The prompts are sent a few at a time and then all at once. How far the two passes differ shows how stable the engine's
own arithmetic is.
"""

from __future__ import annotations

import json
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

TOKENS = 32
PROMPTS = [
    "The three largest oceans on Earth are",
    "Monday, Tuesday, Wednesday,",
    "def is_prime(n):\n    ",
    "2, 3, 5, 7, 11, 13,",
    "To bake a loaf of bread, first",
    "Water boils at a lower temperature on a mountain because",
    "English: good morning\nFrench: bonjour\nEnglish: thank you\nFrench:",
    "SELECT name, COUNT(*) FROM orders",
    "Once upon a time, in a village by the sea,",
    "Q: What is 12 times 12?\nA:",
    '{"city": "Lisbon", "country":',
    # Long enough to span many blocks of the KV cache.
    " ".join(f"Shelf {n} holds {3 * n} books." for n in range(1, 25)),
]


def ask(route: str, body: dict[str, object] | None = None) -> Any:  # noqa: ANN401
    url = f"http://127.0.0.1:{os.environ['EVALK_PORT']}/v1/{route}"
    data = json.dumps(body).encode() if body else None
    with build_opener(ProxyHandler({})).open(Request(url, data, {"Content-Type": "application/json"})) as reply:
        return json.load(reply)


def main() -> None:
    model = ask("models")["data"][0]["id"]

    def complete(prompt: str) -> str:
        body = {"model": model, "prompt": prompt, "max_tokens": TOKENS, "temperature": 0, "ignore_eos": True}
        return str(ask("completions", body)["choices"][0]["text"])

    passes = []
    for at_once in (4, len(PROMPTS)):
        with ThreadPoolExecutor(at_once) as pool:
            passes.append(list(pool.map(complete, PROMPTS)))
    print(json.dumps(passes, indent=0))


main()
