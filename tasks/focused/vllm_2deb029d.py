"""Reuse of a prefix whose first request is still running, entered through `LLM.generate`.

An iteration completes 12 prompts that start with the same new 1,000 tokens, with block
manager v2 and prefix caching. The parent calls a block computed only once it has been freed,
so it computes the prefix for every request. One more prompt shares only half of the prefix,
and another shares none of it.

The commit saves the model's work, so the stand-in worker runs one small feed-forward layer
for each token that it is asked to compute. The size of the gain depends on that layer's
cost. The worker's tokens depend on what it reads back through the block tables, so skipping
a block that was never computed changes the answer, which is every completion's tokens.
Eviction is left out: the cache has room for a whole launch.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from stand_ins.v0_prompts import random_prompts

MAX_MODEL_LEN = 2048
BLOCKS = 8192
PREFIX_LENGTH = 1000
SHARED_LENGTHS = [PREFIX_LENGTH] * 12 + [PREFIX_LENGTH // 2, 0]
SHORTEST_QUESTION = 20
NEW_TOKENS = 4


def inputs(seed: int) -> list[Any]:
    question_lengths = range(SHORTEST_QUESTION, SHORTEST_QUESTION + len(SHARED_LENGTHS))
    prefix, *questions = random_prompts(seed, [PREFIX_LENGTH, *question_lengths])
    return [
        np.concatenate([prefix[:shared], question]) for shared, question in zip(SHARED_LENGTHS, questions, strict=True)
    ]


def prepare() -> Any:
    from stand_ins.v0_engine import start_engine
    from stand_ins.v0_layer import LayerWorker

    return start_engine(
        LayerWorker(BLOCKS),
        MAX_MODEL_LEN,
        use_v2_block_manager=True,
        enable_prefix_caching=True,
    )


def run(llm: Any, prompts: list[Any]) -> list[Any]:
    from stand_ins.v0_engine import generate, sampling, tokens_of

    outputs = generate(llm, prompts, sampling(NEW_TOKENS, detokenize=False))
    return [tokens_of(output) for output in outputs]
