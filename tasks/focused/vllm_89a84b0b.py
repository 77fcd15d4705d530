"""Padding token lists for the sampler's penalties, entered through `LLM.generate`.

An iteration completes 24 prompts of 2,000 to 4,000 tokens greedily, with 12 to 19 new tokens
each. Requests take turns at a repetition penalty, a frequency penalty, a presence penalty
and none, so at every step the sampler pads all prompts and outputs into tensors.

The engine and the sampler are real. The model is a stand-in that looks logits up in a table,
over a vocabulary of only 512, since the arithmetic on logits belongs on a GPU and would hide
the padding on a CPU. The answer is every completion's tokens. Detokenizing is left out.
"""

from __future__ import annotations

from typing import Any

from stand_ins.v0_prompts import VOCABULARY_SIZE, random_prompts

MAX_MODEL_LEN = 4096
BLOCKS = 8192
PROMPT_LENGTHS = range(2000, 4000, 85)
FEWEST_NEW_TOKENS = 12
NEW_TOKEN_SPREAD = 8
PENALTIES: list[dict[str, float]] = [
    {"repetition_penalty": 1.3},
    {"frequency_penalty": 0.7},
    {"presence_penalty": 1.1},
    {},
]


def inputs(seed: int) -> list[Any]:
    prompts = random_prompts(seed, PROMPT_LENGTHS)
    # A prompt that held the whole vocabulary would penalize all tokens alike. So each one
    # keeps to half of it, from a random token upwards.
    return [(prompt[0] + prompt // 2) % VOCABULARY_SIZE for prompt in prompts]


def prepare() -> tuple[Any, list[Any]]:
    from stand_ins.v0_engine import sampling, start_engine
    from stand_ins.v0_sampler import SamplerWorker

    llm = start_engine(SamplerWorker(BLOCKS), MAX_MODEL_LEN)
    params = []
    for index in range(len(PROMPT_LENGTHS)):
        new_tokens = FEWEST_NEW_TOKENS + index % NEW_TOKEN_SPREAD
        penalty = PENALTIES[index % len(PENALTIES)]
        params.append(sampling(new_tokens, temperature=0, detokenize=False, **penalty))
    return llm, params


def run(state: tuple[Any, list[Any]], prompts: list[Any]) -> list[Any]:
    from stand_ins.v0_engine import generate, tokens_of

    llm, params = state
    return [tokens_of(output) for output in generate(llm, prompts, params)]
