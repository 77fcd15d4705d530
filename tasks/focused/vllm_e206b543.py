"""Admits guided requests and decodes their short replies with xgrammar.

It enters through `get_local_guided_decoding_logits_processor` and `SamplingParams.clone`, in the order in which the
engine calls them, and then calls the cloned processors as the sampler does. An iteration admits two requests with
guides that recur, as a service's do. One must give one of a few labels, and asks for two samples, whose clones come
from one processor. The other must follow a JSON schema. The three sequences then decode up to four tokens in turn, so
state that they wrongly share shows.

The tokenizer is a made-up one of Llama 3's size. The model is a stand-in that makes a seeded choice among the tokens
that the mask allows. The answer holds every step's allowed tokens.

The engine's loop is left out. So is a clone of a processor that has already decoded, which the engine never makes.
xgrammar compiles each guide only once, so compiling is not part of the median.
"""

from __future__ import annotations

import gc
import random
from dataclasses import dataclass, field
from typing import Any

import numpy

VOCABULARY_SIZE = 128_256
LABEL_SETS = [
    ["yes", "no", "maybe"],
    ["positive", "negative", "neutral"],
    ["billing", "bug", "sales", "spam", "other"],
]
FIELD_NAMES = ["ok", "urgent"]
MAX_STEPS = 4


@dataclass
class State:
    tokenizer: Any
    model_config: Any


@dataclass
class Sequence:
    processors: list[Any]
    rng: random.Random
    token_ids: list[int] = field(default_factory=list)
    allowed_by_step: list[Any] = field(default_factory=list)


def inputs(seed: int) -> list[dict[str, Any]]:
    rng = random.Random(seed)
    name = rng.choice(FIELD_NAMES)
    schema = {"type": "object", "properties": {name: {"type": "boolean"}}, "required": [name]}
    return [
        {"guide": {"choice": rng.choice(LABEL_SETS)}, "seeds": [rng.getrandbits(32), rng.getrandbits(32)]},
        {"guide": {"json": schema}, "seeds": [rng.getrandbits(32)]},
    ]


def prepare() -> State:
    from stand_ins.api_model import load_model_config, load_tokenizer, write_model

    folder = write_model(VOCABULARY_SIZE)
    state = State(tokenizer=load_tokenizer(folder), model_config=load_model_config(folder))
    gc.freeze()
    return state


def run(state: State, inputs: list[dict[str, Any]]) -> list[list[Any]]:
    sequences = []
    for request in inputs:
        sequences += admit(state, request)

    for _ in range(MAX_STEPS):
        for sequence in sequences:
            if state.tokenizer.eos_token_id not in sequence.token_ids:
                decode_one_token(sequence)
    return [sequence.allowed_by_step for sequence in sequences]


def admit(state: State, request: dict[str, Any]) -> list[Sequence]:
    from vllm.model_executor.guided_decoding import get_local_guided_decoding_logits_processor
    from vllm.sampling_params import GuidedDecodingParams, SamplingParams

    guide = GuidedDecodingParams(**request["guide"], backend="xgrammar")
    processor = get_local_guided_decoding_logits_processor(
        guided_params=guide,
        tokenizer=state.tokenizer,
        model_config=state.model_config,
    )
    sampling_params = SamplingParams(logits_processors=[processor])
    return [Sequence(sampling_params.clone().logits_processors, random.Random(seed)) for seed in request["seeds"]]


def decode_one_token(sequence: Sequence) -> None:
    import torch

    logits = torch.zeros(VOCABULARY_SIZE)
    for processor in sequence.processors:
        logits = processor(tuple(sequence.token_ids), logits)
    allowed = numpy.flatnonzero(logits.numpy() == 0)
    sequence.allowed_by_step.append(allowed)
    sequence.token_ids.append(int(sequence.rng.choice(allowed)))
