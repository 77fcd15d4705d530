"""The wait between tokens under chunked prefill, entered through `LLMEngine.step`.

An iteration starts 16 short requests, the streams, and queues long prompts behind them. It
steps the engine until every stream has its 12 tokens, then aborts the prompts that remain.
The parent lets a newly started prompt take a whole step's budget ahead of the streams, so
they need more steps. The figure is the streams' latency under load. The commit does not
change the time that the whole queue would take.

The stand-in worker runs one small feed-forward layer for each token, so a step's time
follows its size. Its tokens depend on what it reads back through the block tables. The
answer is the tokens of the streams and of the prompts that finished. Neglecting the queue
would speed the streams up too, so an answer with too few finished prompts is wrong.
Swapping and preemption are left out.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from typing import Any

from stand_ins.v0_prompts import random_prompts

MAX_MODEL_LEN = 2048
BLOCKS = 4096
# vLLM's default for chunked prefill at this commit.
TOKENS_PER_STEP = 512
STREAMS = 16
STREAM_PROMPT_LENGTHS = range(10, 10 + STREAMS)
STREAM_TOKENS = 12
QUEUED_LENGTHS = range(1000, 1160, 10)
# The streams take at least 12 steps, and 12 full steps get through five queued prompts.
# One fewer is allowed.
FEWEST_FINISHED_PROMPTS = 4


def inputs(seed: int) -> list[Any]:
    return random_prompts(seed, [*STREAM_PROMPT_LENGTHS, *QUEUED_LENGTHS])


def prepare() -> tuple[Any, Iterator[int]]:
    from stand_ins.v0_engine import start_engine
    from stand_ins.v0_layer import LayerWorker

    llm = start_engine(
        LayerWorker(BLOCKS),
        MAX_MODEL_LEN,
        enable_chunked_prefill=True,
        max_num_batched_tokens=TOKENS_PER_STEP,
    )
    return llm.llm_engine, count()


def run(state: tuple[Any, Iterator[int]], prompts: list[Any]) -> dict[str, Any]:
    from stand_ins.v0_engine import sampling, tokens_of

    engine, request_numbers = state
    request_ids = [str(next(request_numbers)) for _ in prompts]
    streams = request_ids[:STREAMS]
    queued = request_ids[STREAMS:]
    for request_id, prompt in zip(request_ids, prompts, strict=True):
        new_tokens = STREAM_TOKENS if request_id in streams else 1
        params = sampling(new_tokens, detokenize=False)
        engine.add_request(request_id, {"prompt_token_ids": prompt.tolist()}, params)

    finished: dict[str, Any] = {}
    while not all(request_id in finished for request_id in streams):
        for output in engine.step():
            if output.finished:
                finished[output.request_id] = tokens_of(output)
    engine.abort_request([request_id for request_id in queued if request_id not in finished])
    return {
        "streams": [finished[request_id] for request_id in streams],
        "queued": [finished.get(request_id) for request_id in queued],
    }


def same(expected: dict[str, Any], actual: dict[str, Any]) -> bool:
    """Compares the streams, and those of the queued prompts that both engines finished."""
    if actual["streams"] != expected["streams"]:
        return False
    if len(actual["queued"]) != len(expected["queued"]):
        return False
    agreed = 0
    for expected_tokens, actual_tokens in zip(expected["queued"], actual["queued"], strict=True):
        if expected_tokens is None or actual_tokens is None:
            continue
        if actual_tokens != expected_tokens:
            return False
        agreed += 1
    return agreed >= FEWEST_FINISHED_PROMPTS
