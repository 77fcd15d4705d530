"""Times whole generations with no server, and prints the mean as vLLM's latency benchmark does."""

import argparse
from time import perf_counter

from minnow.decode import generate
from prompts import prompts

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--num-iters", type=int, required=True)
    parser.add_argument("--seed", type=int, required=True)
    args = parser.parse_args()

    start = perf_counter()
    for prompt in prompts(args.num_iters, args.seed):
        list(generate(prompt, 16))
    print(f"Avg latency: {(perf_counter() - start) / args.num_iters} seconds")
