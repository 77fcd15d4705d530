"""Sends requests one after another, and prints a table in the layout of vLLM's serving benchmark."""

from __future__ import annotations

import argparse
import json
from http.client import HTTPConnection
from statistics import mean
from time import perf_counter

from prompts import prompts


def token_times(port: int, prompt: list[int], max_tokens: int) -> list[float]:
    """When each token arrived, in seconds since the request was sent."""
    start = perf_counter()
    connection = HTTPConnection("127.0.0.1", port)
    try:
        connection.request("POST", "/generate", json.dumps({"prompt": prompt, "max_tokens": max_tokens}))
        return [perf_counter() - start for _ in connection.getresponse()]
    except OSError:
        return []
    finally:
        connection.close()


def main() -> None:
    parser = argparse.ArgumentParser()
    for option in ("--port", "--num-prompts", "--output-len", "--seed"):
        parser.add_argument(option, type=int, required=True)
    parser.add_argument("--ignore-eos", action="store_true", help="always so: the model has no end token")
    args = parser.parse_args()

    start = perf_counter()
    replies = [token_times(args.port, prompt, args.output_len) for prompt in prompts(args.num_prompts, args.seed)]
    duration = perf_counter() - start
    answered = [times for times in replies if times]
    tokens = sum(map(len, answered))

    print(" Serving Benchmark Result ".center(50, "="))
    print(f"{'Successful requests:':<40} {len(answered)}")
    print(f"{'Total generated tokens:':<40} {tokens}")
    figures = {
        "Benchmark duration (s):": duration,
        "Request throughput (req/s):": len(answered) / duration,
        "Output token throughput (tok/s):": tokens / duration,
        "Mean TTFT (ms):": 1000 * mean([times[0] for times in answered] or [0]),
        "Mean E2EL (ms):": 1000 * mean([times[-1] for times in answered] or [0]),
    }
    for label, value in figures.items():
        print(f"{label:<40} {value:.2f}")
    print("=" * 50)


if __name__ == "__main__":
    main()
