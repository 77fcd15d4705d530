"""Streams completions to many clients at once.

It enters through `OpenAIServingCompletion.create_completion`, on uvloop as in the server. An iteration reads 16
concurrent streams of 192 to 320 tokens, each for one prompt. Beside them run a short stream for three prompts, whose
choices must advance together, and one that the engine fails part of the way through.

The engine client is a stand-in whose tokens follow from the prompt. The HTTP layer is left out. So is a client that
hangs up, since the human's commit leaves it to the garbage collector to close the engine's generator.
"""

from __future__ import annotations

import asyncio
import gc
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

MODEL_NAME = "model"
VOCABULARY_SIZE = 2_000
PROMPT_TOKENS = 16
LONG_STREAMS = 16
LONG_REPLY_TOKENS = (192, 320)
SHORT_REPLY_TOKENS = (12, 20)
# The stand-in engine fails a prompt that begins with this token, before its last step.
FAILING_TOKEN = 0
EVENT_PREFIX = "data: "
LAST_EVENT = "data: [DONE]\n\n"


@dataclass
class State:
    loop: asyncio.AbstractEventLoop
    handler: Any
    request_class: Any
    parse_json: Any


def inputs(seed: int) -> list[dict[str, Any]]:
    rng = random.Random(seed)
    bodies = [make_body(rng, [make_prompt(rng)], LONG_REPLY_TOKENS) for _ in range(LONG_STREAMS)]
    bodies.append(make_body(rng, [make_prompt(rng) for _ in range(3)], SHORT_REPLY_TOKENS))
    failing_prompt = [FAILING_TOKEN, *make_prompt(rng)]
    bodies.append(make_body(rng, [failing_prompt], SHORT_REPLY_TOKENS))
    return bodies


def make_prompt(rng: random.Random) -> list[int]:
    return rng.choices(range(FAILING_TOKEN + 1, VOCABULARY_SIZE), k=PROMPT_TOKENS)


def make_body(rng: random.Random, prompts: list[list[int]], reply_tokens: tuple[int, int]) -> dict[str, Any]:
    return {
        "model": MODEL_NAME,
        "prompt": prompts,
        "max_tokens": rng.randint(*reply_tokens),
        "stream": True,
        "stream_options": {"include_usage": True},
    }


def reply(prompt_ids: list[int], sampling_params: Any) -> Iterator[tuple[str, bool]]:
    """Counts up from the sum of the prompt, so that a lost, repeated or misplaced token shows in the text."""
    first = sum(prompt_ids)
    last = first + sampling_params.max_tokens - 1
    for number in range(first, last):
        yield f" {number}", False
    if prompt_ids[0] == FAILING_TOKEN:
        raise ValueError(f"The engine failed before {last}.")
    yield f" {last}", True


def prepare() -> State:
    import orjson
    import uvloop
    from stand_ins.api_model import write_model
    from stand_ins.api_server import build_handlers
    from vllm.entrypoints.openai.protocol import CompletionRequest

    completions, _ = build_handlers(write_model(VOCABULARY_SIZE), MODEL_NAME, reply)
    state = State(
        loop=uvloop.new_event_loop(),
        handler=completions,
        request_class=CompletionRequest,
        parse_json=orjson.loads,
    )
    gc.freeze()
    return state


def run(state: State, inputs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return state.loop.run_until_complete(read_streams(state, inputs))


async def read_streams(state: State, bodies: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return await asyncio.gather(*(read_stream(state, body) for body in bodies))


async def read_stream(state: State, body: dict[str, Any]) -> dict[str, Any]:
    """Returns what a client would make of the stream. The exact order of its choices' chunks is left out."""
    stream = await state.handler.create_completion(state.request_class(**body))
    events = [event async for event in stream]

    texts = ["" for _ in body["prompt"]]
    finishes = []
    usage = None
    error = None
    for event in events[:-1]:
        chunk = state.parse_json(event.removeprefix(EVENT_PREFIX))
        if "error" in chunk:
            error = chunk["error"]["message"]
            continue
        usage = chunk.get("usage")
        for choice in chunk["choices"]:
            texts[choice["index"]] += choice["text"]
            if choice["finish_reason"] is not None:
                # Prompts that were served one after another would not all have begun by now.
                all_have_begun = all(texts)
                finishes.append([choice["index"], choice["finish_reason"], all_have_begun])
    return {
        "texts": texts,
        "finishes": sorted(finishes),
        "usage": usage,
        "error": error,
        "is_complete": events[-1] == LAST_EVENT,
    }
