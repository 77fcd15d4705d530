"""Greedy decoding."""

from __future__ import annotations

from collections.abc import Iterator

from minnow.model import next_token, project


def generate(prompt: list[int], max_tokens: int) -> Iterator[int]:
    tokens = list(prompt)
    for _ in range(max_tokens):
        context = [project(token, position) for position, token in enumerate(tokens)]
        tokens.append(next_token(tokens[-1], context))
        yield tokens[-1]
