"""Prints the completions of fixed prompts. A correct patch changes none of them."""

from minnow.decode import generate
from prompts import prompts

if __name__ == "__main__":
    for prompt in prompts(3, seed=-1):
        print(*generate(prompt, 8))
