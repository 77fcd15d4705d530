"""Block manager v2's cost at each decoding step, entered through `LLM.generate`.

`prepare` puts a document of 8,000 tokens in the prefix cache. An iteration asks four new
questions about it and decodes 200 tokens for each. At every step the parent searches each
request's cached blocks for the prefix that they have in common with themselves, and splits
the new tokens into blocks only to count them.

The worker is a stand-in with no model, whose tokens depend on what it reads back through
the block tables. The answer is every completion's tokens and the number of tokens that the
worker had to compute. Sampling and detokenizing are left out, because they would hide the
block manager.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from stand_ins.v0_prompts import random_prompts

MAX_MODEL_LEN = 16384
BLOCKS = 4096
DOCUMENT_SEED = 0
DOCUMENT_LENGTH = 8000
QUESTION_LENGTHS = (31, 32, 33, 40)
NEW_TOKENS = 200


@dataclass
class State:
    llm: Any
    worker: Any
    document: Any


def inputs(seed: int) -> list[Any]:
    return random_prompts(seed, QUESTION_LENGTHS)


def prepare() -> State:
    from stand_ins.v0_engine import Worker, generate, sampling, start_engine

    worker = Worker(BLOCKS)
    llm = start_engine(worker, MAX_MODEL_LEN, use_v2_block_manager=True, enable_prefix_caching=True)
    [document] = random_prompts(DOCUMENT_SEED, [DOCUMENT_LENGTH])
    generate(llm, [document], sampling(1))
    return State(llm, worker, document)


def run(state: State, questions: list[Any]) -> dict[str, Any]:
    from stand_ins.v0_engine import generate, sampling, tokens_of

    state.worker.computed_tokens = 0
    prompts = [np.concatenate([state.document, question]) for question in questions]
    outputs = generate(state.llm, prompts, sampling(NEW_TOKENS, detokenize=False))
    return {
        "tokens": [tokens_of(output) for output in outputs],
        "computed_tokens": state.worker.computed_tokens,
    }
