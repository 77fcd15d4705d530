"""The scheduler's cost for each running request, entered through `LLM.generate`.

An iteration decodes 64 short prompts together, for 24 to 39 tokens each. The parent formats
a debug message for every running request at every step. The first eight ask for two
completions, so blocks are copied. The cache is a little too small for the batch, so the last
few requests are preempted and recomputed.

The worker is a stand-in with no model, whose tokens depend on what it reads back through
the block tables. The answer is every completion's tokens. Sampling and detokenizing are
left out, because they are not the scheduler's work and would hide it. Swapping is left
out because the parent fails an assertion when it swaps two completions back in.
"""

from __future__ import annotations

from typing import Any

from stand_ins.v0_prompts import random_prompts

MAX_MODEL_LEN = 2048
BLOCKS = 288
PROMPT_LENGTHS = range(10, 74)
FEWEST_NEW_TOKENS = 24
NEW_TOKEN_SPREAD = 16
FORKED_REQUESTS = 8


def inputs(seed: int) -> list[Any]:
    return random_prompts(seed, PROMPT_LENGTHS)


def prepare() -> tuple[Any, list[Any]]:
    from stand_ins.v0_engine import Worker, sampling, start_engine

    llm = start_engine(Worker(BLOCKS), MAX_MODEL_LEN)
    params = []
    for index in range(len(PROMPT_LENGTHS)):
        new_tokens = FEWEST_NEW_TOKENS + index % NEW_TOKEN_SPREAD
        completions = 2 if index < FORKED_REQUESTS else 1
        params.append(sampling(new_tokens, n=completions, detokenize=False))
    return llm, params


def run(state: tuple[Any, list[Any]], prompts: list[Any]) -> list[Any]:
    from stand_ins.v0_engine import generate, tokens_of

    llm, params = state
    return [tokens_of(output) for output in generate(llm, prompts, params)]
