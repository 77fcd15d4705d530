"""Splits Qwen3's replies into thought and answer.

It enters through `ReasoningParserManager` and makes one parser for each reply, as the chat handler does. An iteration
parses 400 whole replies with thoughts of 4,000 to 40,000 characters, and a few short ones that lack a tag, repeat one
or have an empty part. It also streams one short reply, to check the parser's other methods.

The tokenizer is a small one with the two tags. The replies are cut from one seeded text, and a long part is reported
by its checksum, since sending them would take longer than parsing them.

The chat handler is left out: its own work for a request would hide the parser's. No reply has text before `<think>`,
which the parent keeps and the human's commit drops.
"""

from __future__ import annotations

import gc
import random
import zlib
from dataclasses import dataclass
from typing import Any

START = "<think>"
END = "</think>"
WORDS = [
    "so",
    "the",
    "sum",
    "is",
    "wait,",
    "let",
    "me",
    "check",
    "that",
    "again.",
    "x",
    "<",
    "y",
    "42",
    "then\n",
    "\n\n",
]
TEXT_WORDS = 20_000
LONG_REPLIES = 400
THOUGHT_CHARACTERS = (4_000, 40_000)
ANSWER_CHARACTERS = (200, 2_000)
VOCABULARY_SIZE = 2_000


@dataclass
class State:
    parser_class: Any
    tokenizer: Any
    request: Any


def inputs(seed: int) -> dict[str, Any]:
    rng = random.Random(seed)
    text = " ".join(rng.choices(WORDS, k=TEXT_WORDS))
    thought = " ".join(rng.choices(WORDS, k=6))
    answer = " ".join(rng.choices(WORDS, k=4))
    return {
        "text": text,
        "thoughts": [choose_span(rng, text, THOUGHT_CHARACTERS) for _ in range(LONG_REPLIES)],
        "answers": [choose_span(rng, text, ANSWER_CHARACTERS) for _ in range(LONG_REPLIES)],
        "short_replies": [
            "",
            answer,
            f"{START}{thought}",
            f"{thought}{END}{answer}",
            f"{START}{thought}{END}",
            f"{START}{END}{answer}",
            f"{START}\n{thought} \u2264 \u601d\u8003\n{END}\n\n{answer}\n",
            f"{START}{thought}{START}{thought}{END}{answer}",
            f"{START}{thought}{END}{answer}{END}{answer}",
            f"{START}{thought}{END}{answer}{START}{answer}{END}",
        ],
        "streamed_reply": f"{START}{thought}{END}{answer}",
    }


def choose_span(rng: random.Random, text: str, lengths: tuple[int, int]) -> list[int]:
    length = rng.randint(*lengths)
    start = rng.randrange(len(text) - length)
    return [start, start + length]


def prepare() -> State:
    from stand_ins.api_model import load_tokenizer, write_model
    from vllm.entrypoints.openai.protocol import ChatCompletionRequest
    from vllm.reasoning import ReasoningParserManager

    state = State(
        parser_class=ReasoningParserManager.get_reasoning_parser("qwen3"),
        tokenizer=load_tokenizer(write_model(VOCABULARY_SIZE)),
        request=ChatCompletionRequest(model="model", messages=[{"role": "user", "content": "Why?"}]),
    )
    gc.freeze()
    return state


def run(state: State, inputs: dict[str, Any]) -> dict[str, Any]:
    text = inputs["text"]
    checksums = []
    for thought_span, answer_span in zip(inputs["thoughts"], inputs["answers"], strict=True):
        reply = f"{START}{text[slice(*thought_span)]}{END}{text[slice(*answer_span)]}"
        thought, answer = parse(state, reply)
        checksums.append([checksum(thought), checksum(answer)])
    return {
        "long_replies": checksums,
        "short_replies": [parse(state, reply) for reply in inputs["short_replies"]],
        "streamed_reply": stream(state, inputs["streamed_reply"]),
    }


def parse(state: State, reply: str) -> tuple[str | None, str | None]:
    parser = state.parser_class(state.tokenizer)
    return parser.extract_reasoning_content(reply, request=state.request)


def checksum(part: str | None) -> int | None:
    if part is None:
        return None
    return zlib.crc32(part.encode())


def stream(state: State, reply: str) -> list[Any]:
    """Gives a parser one token at a time, and returns what it says after each."""
    parser = state.parser_class(state.tokenizer)
    encoding = state.tokenizer(reply, return_offsets_mapping=True)
    token_ids = encoding["input_ids"]
    steps = []
    for position, (start, end) in enumerate(encoding["offset_mapping"]):
        previous_ids = token_ids[:position]
        current_ids = token_ids[: position + 1]
        delta = parser.extract_reasoning_content_streaming(
            reply[:start],
            reply[:end],
            reply[start:end],
            previous_ids,
            current_ids,
            [token_ids[position]],
        )
        parts = None if delta is None else [delta.reasoning_content, delta.content]
        steps.append([parts, parser.is_reasoning_end(current_ids), parser.extract_content_ids(current_ids)])
    return steps
