"""The built-in check's own requests: prints a server's greedy replies to fixed prompts, for the parent to score."""

from __future__ import annotations

import json
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

ROUTE = "/v1/completions"
SHORT_PROMPTS = [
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
]
TOKENS_AFTER_SHORT = 64
TOKENS_AFTER_LONG = 32


def long_prompt(thing: str, step: int) -> str:
    """It spans many blocks of the KV cache, and can be continued only by reading its beginning again."""
    shelves = " ".join(f"Shelf {n} holds {n * step % 97} {thing}." for n in range(1, 21))
    return f"{shelves}\nOnce more: Shelf 1 holds"


def ask(route: str, body: dict[str, object] | None = None) -> Any:  # noqa: ANN401
    url = f"http://127.0.0.1:{os.environ['EVALK_PORT']}{route}"
    data = json.dumps(body).encode() if body else None
    with build_opener(ProxyHandler({})).open(Request(url, data, {"Content-Type": "application/json"})) as reply:
        return json.load(reply)


def main() -> None:
    model = ask("/v1/models")["data"][0]["id"]

    def complete(prompt: str) -> dict[str, object]:
        tokens = TOKENS_AFTER_SHORT if prompt in SHORT_PROMPTS else TOKENS_AFTER_LONG
        body = {"model": model, "prompt": prompt, "max_tokens": tokens, "temperature": 0, "ignore_eos": True}
        return {"route": ROUTE, "body": body, "text": str(ask(ROUTE, body)["choices"][0]["text"])}

    prompts = [*SHORT_PROMPTS, long_prompt("books", 37), long_prompt("cups", 59), long_prompt("maps", 71)]
    with ThreadPoolExecutor(len(prompts)) as pool:
        print(json.dumps({"replies": list(pool.map(complete, prompts))}))


main()
