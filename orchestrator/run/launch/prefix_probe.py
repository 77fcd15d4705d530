"""Sends a long prompt with a planted answer twice, cold and then repeated, and reads the server's cache counters.

Usage: prefix_probe.py RESULT_FILE LENGTH... The records go to the file as JSON Lines, and a table to the output.
"""

from __future__ import annotations

import hashlib
import json
import os
import random
import re
import sys
import time
from http.client import HTTPConnection, HTTPResponse
from typing import Any

MAX_TOKENS = 16
WORDS = (
    "river stone market winter garden letter window bridge candle forest harbour ladder meadow pencil saddle".split()
)
COUNTER = re.compile(r"^(\w+:(?:\w*prefix_cache_\w+|cached_tokens)_total)(?:\{.*\})? (\S+)$", re.MULTILINE)


def send(route: str, body: dict[str, Any] | None = None) -> HTTPResponse:
    server = HTTPConnection("127.0.0.1", int(os.environ["EVALK_PORT"]))
    if body is None:
        server.request("GET", route)
    else:
        server.request("POST", route, json.dumps(body), {"Content-Type": "application/json"})
    return server.getresponse()


def counters() -> dict[str, float]:
    totals: dict[str, float] = {}
    for name, value in COUNTER.findall(send("/metrics").read().decode(errors="replace")):
        totals[name] = totals.get(name, 0) + float(value)
    return totals


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def complete(model: str, prompt: str, max_tokens: int = MAX_TOKENS) -> dict[str, Any]:
    options = {"temperature": 0, "ignore_eos": True, "stream": True, "stream_options": {"include_usage": True}}
    start = time.perf_counter()
    reply = send("/v1/completions", {"model": model, "prompt": prompt, "max_tokens": max_tokens, **options})
    if reply.status != 200:
        sys.exit(f"ProbeError: the server answers {reply.status}: {reply.read().decode(errors='replace')[:300]}")
    text, usage, arrivals = "", None, []
    for line in reply:
        if line.startswith(b"data:") and b"[DONE]" not in line[:16]:
            chunk = json.loads(line[len(b"data:") :])
            usage = chunk.get("usage") or usage
            if chunk.get("choices"):
                arrivals.append(time.perf_counter() - start)
                text += chunk["choices"][0]["text"]
    if not arrivals or not usage:
        sys.exit("ProbeError: the server's stream ended without its text or its count of tokens")
    decoding = arrivals[-1] - arrivals[0]
    return {
        "max_tokens": max_tokens,
        "elapsed_s": time.perf_counter() - start,
        "ttft_s": arrivals[0],
        "decode_tps_approx": (usage["completion_tokens"] - 1) / decoding if decoding else None,
        "usage": usage,
        "content": text,
        "output_sha256": sha256(text),
        "prompt_sha256": sha256(prompt),
    }


def filler(dice: random.Random, sentences: int) -> str:
    return " ".join("The {} is near the {} and the {}.".format(*dice.sample(WORDS, 3)) for _ in range(sentences))


def probe(model: str, length: int, tokens_a_sentence: float) -> list[dict[str, Any]]:
    dice = random.Random(f"{length} {os.environ['EVALK_ROUND']}")
    code = str(dice.randrange(1000, 10_000))
    half = max(0, int((length - MAX_TOKENS - 64) / tokens_a_sentence / 2))
    # The number at the start keeps any earlier prompt from being a prefix of this one.
    prompt = (
        f"{dice.randrange(10**9)} is this note's number. {filler(dice, half)} The secret code is {code}. "
        f"{filler(dice, half)}\nAs said above: The secret code is"
    )
    before = counters()
    cold, repeat = ({"test": f"long_{length}_{name}", **complete(model, prompt)} for name in ("cold", "repeat"))
    change = {name: value - before.get(name, 0) for name, value in counters().items()}
    for record in cold, repeat:
        record["correct"] = code in record["content"]
    agree = cold["content"] == repeat["content"]
    return [cold, repeat, {"test": f"prefix_{length}", "same_output": agree, "metrics_delta": change}]


def main(result_file: str, lengths: list[int]) -> None:
    model = json.load(send("/v1/models"))["data"][0]["id"]
    # Warms the server up, and shows how long a sentence is to its tokeniser.
    tokens_a_sentence = complete(model, filler(random.Random(0), 10), 1)["usage"]["prompt_tokens"] / 10
    records = [record for length in lengths for record in probe(model, length, tokens_a_sentence)]
    with open(result_file, "w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)

    requests = [record for record in records if "usage" in record]
    print("Successful requests:", len(requests))
    print("Total generated tokens:", sum(record["usage"]["completion_tokens"] for record in requests))
    print("Mean TTFT (ms):", 1000 * sum(record["ttft_s"] for record in requests) / len(requests))


if __name__ == "__main__":
    main(sys.argv[1], [int(length) for length in sys.argv[2:]])
