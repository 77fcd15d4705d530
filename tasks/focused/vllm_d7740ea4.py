"""The sampler's collection of log-probabilities, entered through `Sampler.forward`.

An iteration is one greedy step for 254 decoding requests and two new prompts. The parent
slices out the most likely tokens for every request, although few ask for them, and reads
each prompt token's log-probability from a tensor one at a time. Here both prompts and every
sixteenth decoding request ask for log-probabilities.

The logits are rows of a fixed table, over a vocabulary of only 128, since the arithmetic on
them belongs on a GPU and would hide the rest on a CPU. Contexts are short, because at this
commit the sampler pads all of them at every step, which would hide it too. The answer is
every token, rank and log-probability that the sampler returns. The engine, random sampling
and beam search are left out.
"""

from __future__ import annotations

import gc
from dataclasses import dataclass
from typing import Any

import numpy as np

VOCABULARY_SIZE = 128
TABLE_ROWS = 4096
PROMPT_LENGTHS = [9, 14]
DECODES = 254
DECODE_PROMPT_LENGTH = 12
DECODE_OUTPUT_LENGTH = 4
LOGPROBS_EVERY = 16
MOST_LOGPROBS = 3
TOLERANCE = 1e-4


@dataclass
class State:
    sampler: Any
    table: Any
    prompt_params: list[Any]
    decodes: list[Any]


def inputs(seed: int) -> dict[str, Any]:
    generator = np.random.default_rng(seed)
    return {
        "prompts": [generator.integers(VOCABULARY_SIZE, size=size) for size in PROMPT_LENGTHS],
        "rows": generator.integers(TABLE_ROWS, size=sum(PROMPT_LENGTHS) + DECODES),
    }


def prepare() -> State:
    from stand_ins.v0_imports import import_without_gpu

    vllm = import_without_gpu()

    import torch
    from vllm.model_executor.layers.sampler import Sampler

    generator = torch.Generator().manual_seed(0)
    table = torch.randn(TABLE_ROWS, VOCABULARY_SIZE, generator=generator)
    prompt_params = [
        vllm.SamplingParams(temperature=0, prompt_logprobs=1),
        vllm.SamplingParams(temperature=0, prompt_logprobs=MOST_LOGPROBS, logprobs=1),
    ]
    # Without penalties, a decoding request's earlier tokens do not affect its next one.
    decodes = []
    for index in range(DECODES):
        logprobs = None
        if index % LOGPROBS_EVERY == 0:
            logprobs = index // LOGPROBS_EVERY % (MOST_LOGPROBS + 1)
        params = vllm.SamplingParams(temperature=0, logprobs=logprobs)
        prompt = [0] * DECODE_PROMPT_LENGTH
        output = [0] * DECODE_OUTPUT_LENGTH
        decodes.append(make_request(index, prompt, output, params))
    gc.collect()
    gc.freeze()
    return State(Sampler(), table, prompt_params, decodes)


def make_request(number: int, prompt: list[int], output: list[int], params: Any) -> Any:
    from vllm.sequence import SequenceData, SequenceGroupMetadata

    return SequenceGroupMetadata(
        request_id=str(number),
        is_prompt=not output,
        seq_data={number: SequenceData(prompt, output)},
        sampling_params=params,
        block_tables={number: []},
    )


def run(state: State, step: dict[str, Any]) -> dict[str, Any]:
    import torch
    from vllm.model_executor.sampling_metadata import SamplingMetadata

    prompts = [
        make_request(DECODES + index, prompt.tolist(), [], state.prompt_params[index])
        for index, prompt in enumerate(step["prompts"])
    ]
    metadata = SamplingMetadata.prepare(
        prompts + state.decodes, PROMPT_LENGTHS, PROMPT_LENGTHS, device="cpu", pin_memory=False
    )
    logits = state.table.index_select(0, torch.from_numpy(step["rows"]))
    return describe(state.sampler(logits, metadata).outputs)


def describe(outputs: list[Any]) -> dict[str, Any]:
    """Turns a step's outputs into arrays, with an entry for each log-probability reported."""
    sampled = []
    positions: list[Any] = []
    for output in outputs:
        [sample] = output.samples
        sampled.append(sample.output_token)
        positions.extend(output.prompt_logprobs or ())
        positions.append(sample.logprobs)
    entries = [entry for position in positions for entry in position.values()]
    return {
        "sampled": np.array(sampled),
        "counts": np.array([len(position) for position in positions]),
        "tokens": np.array([token for position in positions for token in position]),
        "ranks": np.array([entry.rank for entry in entries]),
        "logprobs": np.array([entry.logprob for entry in entries]),
    }


def same(expected: dict[str, Any], actual: dict[str, Any]) -> bool:
    if not np.array_equal(actual["sampled"], expected["sampled"]):
        return False
    if not np.array_equal(actual["counts"], expected["counts"]):
        return False
    return np.allclose(sorted_entries(actual), sorted_entries(expected), rtol=0, atol=TOLERANCE)


def sorted_entries(answer: dict[str, Any]) -> Any:
    """Sorts by position and token, since the order within a position means nothing."""
    positions = np.repeat(np.arange(len(answer["counts"])), answer["counts"])
    order = np.lexsort([answer["tokens"], positions])
    return np.stack([answer["tokens"], answer["ranks"], answer["logprobs"]])[:, order]
