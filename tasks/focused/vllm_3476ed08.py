"""Block manager v2, entered through `LLM.generate`, since its inner interfaces all change.

An iteration completes 16 prompts of 1,000 to 2,000 tokens, with 48 new tokens each, so
every block table is built, read at each step, extended and freed. Every eighth request asks
for two completions, which share blocks and copy one on write.

The worker is a stand-in with no model, whose tokens depend on what it reads back through
the block tables. The answer is every completion's tokens. Sampling and detokenizing are
left out, because they would hide the block manager. So are prefix caching and swapping,
which need other engine settings.
"""

from __future__ import annotations

from typing import Any

from stand_ins.v0_prompts import random_prompts

MAX_MODEL_LEN = 4096
BLOCKS = 4096
# The step is odd, so each prompt ends at a different place in its last block.
PROMPT_LENGTHS = range(1000, 2000, 63)
NEW_TOKENS = 48
FORK_EVERY = 8


def inputs(seed: int) -> list[Any]:
    return random_prompts(seed, PROMPT_LENGTHS)


def prepare() -> tuple[Any, list[Any]]:
    from stand_ins.v0_engine import Worker, sampling, start_engine

    llm = start_engine(Worker(BLOCKS), MAX_MODEL_LEN, use_v2_block_manager=True)
    params = []
    for index in range(len(PROMPT_LENGTHS)):
        completions = 2 if (index + 1) % FORK_EVERY == 0 else 1
        params.append(sampling(NEW_TOKENS, n=completions, detokenize=False))
    return llm, params


def run(state: tuple[Any, list[Any]], prompts: list[Any]) -> list[Any]:
    from stand_ins.v0_engine import generate, tokens_of

    llm, params = state
    return [tokens_of(output) for output in generate(llm, prompts, params)]
