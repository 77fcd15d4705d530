"""Times attention over one sequence again and again, and prints a table in the layout of SGLang's offline benchmark."""

import argparse
from time import perf_counter

import torch
from attention import attend

HEADS, HEAD_SIZE = 16, 128

parser = argparse.ArgumentParser()
parser.add_argument("--device", required=True)
for option in ("--length", "--steps"):
    parser.add_argument(option, type=int, required=True)
args = parser.parse_args()

dtype = torch.float32 if args.device == "cpu" else torch.float16
query, key, value = torch.randn(3, 1, HEADS, args.length, HEAD_SIZE, device=args.device, dtype=dtype)


def run(steps: int) -> float:
    start = perf_counter()
    for _ in range(steps):
        output = attend(query, key, value)
    # Reading a value waits for the GPU.
    output.sum().item()
    return perf_counter() - start


run(3)
seconds = run(args.steps)
print("Benchmark duration (s):", seconds)
print("Total generated tokens:", args.steps * args.length)
print("Output token throughput (tok/s):", args.steps * args.length / seconds)
