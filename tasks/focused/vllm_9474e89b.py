"""Block allocation with prefix caching off, entered through `LLM.generate`.

An iteration completes eight prompts of 2,000 to 3,800 tokens, for which the parent hashes
every block's whole prefix although nothing is cached. It then draws three completions each
from four short prompts, so that blocks are shared, copied on write and freed.

The worker is a stand-in with no model, whose tokens depend on what it reads back through
the block tables. The answer is every completion's tokens and text. Prefix caching and
sliding windows are left out: each needs an engine of its own, and the human's gain is in
neither.
"""

from __future__ import annotations

from typing import Any

from stand_ins.v0_prompts import random_prompts

MAX_MODEL_LEN = 4096
BLOCKS = 4096
LONG_LENGTHS = range(2000, 4000, 250)
# These end just before, on and after the edge of a block.
FORKED_LENGTHS = (7, 31, 32, 33)
FORKS = 3
NEW_TOKENS = 4


def inputs(seed: int) -> list[Any]:
    return random_prompts(seed, [*LONG_LENGTHS, *FORKED_LENGTHS])


def prepare() -> Any:
    from stand_ins.v0_engine import Worker, start_engine

    return start_engine(Worker(BLOCKS), MAX_MODEL_LEN)


def run(llm: Any, prompts: list[Any]) -> list[Any]:
    from stand_ins.v0_engine import generate, sampling, tokens_of

    long_prompts = prompts[: len(LONG_LENGTHS)]
    forked_prompts = prompts[len(LONG_LENGTHS) :]
    outputs = generate(llm, long_prompts, sampling(NEW_TOKENS))
    outputs += generate(llm, forked_prompts, sampling(NEW_TOKENS, n=FORKS))
    return [[tokens_of(output), sorted(completion.text for completion in output.outputs)] for output in outputs]
