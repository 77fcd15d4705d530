"""The model, with seeded random weights."""

from __future__ import annotations

from minnow.linalg import multiply, random_matrix

VOCABULARY = 96
WIDTH = 32
CONTEXT = 256

TOKENS = random_matrix(VOCABULARY, WIDTH, seed=1)
POSITIONS = random_matrix(CONTEXT, WIDTH, seed=2)
QUERY, KEY, VALUE = (random_matrix(WIDTH, WIDTH, seed) for seed in (3, 4, 5))


def embed(token: int, position: int) -> list[int]:
    return [a + b for a, b in zip(TOKENS[token], POSITIONS[position])]


def project(token: int, position: int) -> tuple[list[int], list[int]]:
    """The key and the value of one token."""
    state = embed(token, position)
    return multiply(KEY, state), multiply(VALUE, state)


def next_token(last: int, context: list[tuple[list[int], list[int]]]) -> int:
    """Attends over the context's keys and values, and picks the likeliest token."""
    keys, values = zip(*context)
    query = multiply(QUERY, embed(last, len(context) - 1))
    weights = [max(score, 0) for score in multiply(keys, query)]
    logits = multiply(TOKENS, multiply(list(zip(*values)), weights))
    return logits.index(max(logits))
