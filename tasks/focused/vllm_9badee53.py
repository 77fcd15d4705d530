"""Serves short requests with the sampling defaults of the model's `generation_config.json`.

It enters through `create_completion` and `create_chat_completion`, on uvloop as in the server, with
`--generation-config auto`. An iteration sends 48 completions and 16 chats at once. Each request sets some sampling
parameters and leaves the others to the model's defaults.

The engine client is a stand-in whose one token spells out the prompt's sum and the sampling parameters that reached it.
The model is a local folder, so the parent's cost is that of reading a file, with no call to the Hub. The HTTP layer is
left out. So are transcription and the `LLM` class, which got the same change but need an audio library and an engine.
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
COMPLETIONS = 48
CHATS = 16
WORDS = ["is", "this", "review", "good", "or", "bad", "the", "film", "was", "long", "but", "fun"]
PROMPT_WORDS = 12
GENERATION_CONFIG = {
    "do_sample": True,
    "temperature": 0.6,
    "top_p": 0.9,
    "top_k": 20,
    "repetition_penalty": 1.05,
    "max_new_tokens": 64,
}
# The values that a request may set. A temperature of zero must not be taken for a missing one.
OVERRIDES: dict[str, list[float]] = {
    "temperature": [0.0, 0.3, 1.0],
    "top_p": [0.5, 1.0],
    "top_k": [-1, 5],
    "min_p": [0.0, 0.1],
    "repetition_penalty": [1.0, 1.2],
    "max_tokens": [1, 32, 500],
}
OVERRIDE_CHANCE = 0.3


@dataclass
class State:
    loop: asyncio.AbstractEventLoop
    completions: Any
    chat: Any
    protocol: Any


def inputs(seed: int) -> list[dict[str, Any]]:
    rng = random.Random(seed)
    bodies = [make_body(rng, prompt=make_prompt(rng)) for _ in range(COMPLETIONS)]
    bodies += [make_body(rng, messages=[{"role": "user", "content": make_prompt(rng)}]) for _ in range(CHATS)]
    rng.shuffle(bodies)
    return bodies


def make_prompt(rng: random.Random) -> str:
    return " ".join(rng.choices(WORDS, k=PROMPT_WORDS))


def make_body(rng: random.Random, **fields: Any) -> dict[str, Any]:
    body = {"model": MODEL_NAME, **fields}
    for name, values in OVERRIDES.items():
        if rng.random() < OVERRIDE_CHANCE:
            body[name] = rng.choice(values)
    return body


def reply(prompt_ids: list[int], sampling_params: Any) -> Iterator[tuple[str, bool]]:
    settings = [float(getattr(sampling_params, name)) for name in OVERRIDES]
    yield f"{sum(prompt_ids)} {settings}", True


def prepare() -> State:
    import uvloop
    from stand_ins.api_model import write_model
    from stand_ins.api_server import build_handlers
    from vllm.entrypoints.openai import protocol

    folder = write_model(VOCABULARY_SIZE, GENERATION_CONFIG)
    completions, chat = build_handlers(folder, MODEL_NAME, reply, generation_config="auto")
    state = State(loop=uvloop.new_event_loop(), completions=completions, chat=chat, protocol=protocol)
    gc.freeze()
    return state


def run(state: State, inputs: list[dict[str, Any]]) -> list[str]:
    return state.loop.run_until_complete(send_all(state, inputs))


async def send_all(state: State, bodies: list[dict[str, Any]]) -> list[str]:
    return await asyncio.gather(*(send(state, body) for body in bodies))


async def send(state: State, body: dict[str, Any]) -> str:
    if "messages" in body:
        response = await state.chat.create_chat_completion(state.protocol.ChatCompletionRequest(**body))
        return response.choices[0].message.content
    response = await state.completions.create_completion(state.protocol.CompletionRequest(**body))
    return response.choices[0].text
