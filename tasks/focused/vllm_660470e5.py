"""Eviction from a full prefix cache in block manager v2, entered through `LLM.generate`.

`prepare` fills a cache of about 8,000 blocks. An iteration completes three new prompts of
about 1,000 tokens, each block of which evicts another. It also repeats the oldest prompt
that is still cached, of which the right eviction order has left exactly the first half.

The worker is a stand-in with no model, whose tokens depend on what it reads back through
the block tables. The answer is every completion's tokens and the number of tokens that the
worker had to compute, which grows or shrinks if the wrong blocks were evicted. Requests
that finish in the same step are left out: the evictor may break such ties as it likes.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import Any

from stand_ins.v0_cache import BLOCK_SIZE
from stand_ins.v0_prompts import random_prompts

MAX_MODEL_LEN = 8192
BATCH_SIZE = 4
FULL_BLOCKS_PER_PROMPT = 64
# A few tokens more start one last block, which never fills and so is never cached.
PROMPT_LENGTH = FULL_BLOCKS_PER_PROMPT * BLOCK_SIZE + 5
CACHED_PROMPTS = 128
# There is room for a batch's last blocks, and for all but half a prompt of the history.
BLOCKS = BATCH_SIZE + CACHED_PROMPTS * FULL_BLOCKS_PER_PROMPT - FULL_BLOCKS_PER_PROMPT // 2
FILLING_SEED = 0


@dataclass
class State:
    llm: Any
    worker: Any
    params: list[Any]
    history: deque[Any]


def inputs(seed: int) -> list[Any]:
    return random_prompts(seed, [PROMPT_LENGTH] * (BATCH_SIZE - 1))


def prepare() -> State:
    from stand_ins.v0_engine import Worker, sampling, start_engine

    worker = Worker(BLOCKS)
    llm = start_engine(worker, MAX_MODEL_LEN, use_v2_block_manager=True, enable_prefix_caching=True)
    # Each request runs a step longer than the one before, so no two have the same age.
    params = [sampling(index + 1, detokenize=False) for index in range(BATCH_SIZE)]
    state = State(llm, worker, params, deque(maxlen=CACHED_PROMPTS))

    prompts = random_prompts(FILLING_SEED, [PROMPT_LENGTH] * CACHED_PROMPTS)
    for start in range(0, CACHED_PROMPTS, BATCH_SIZE):
        complete(state, prompts[start : start + BATCH_SIZE])
    return state


def run(state: State, prompts: list[Any]) -> dict[str, Any]:
    state.worker.computed_tokens = 0
    tokens = complete(state, [state.history[0], *prompts])
    return {"tokens": tokens, "computed_tokens": state.worker.computed_tokens}


def complete(state: State, prompts: list[Any]) -> list[Any]:
    from stand_ins.v0_engine import generate, tokens_of

    state.history.extend(prompts)
    return [tokens_of(output) for output in generate(state.llm, prompts, state.params)]
