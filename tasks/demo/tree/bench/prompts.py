"""Seeded random prompts."""

from __future__ import annotations

import random


def prompts(count: int, seed: int) -> list[list[int]]:
    generator = random.Random(seed)
    return [[generator.randrange(96) for _ in range(48)] for _ in range(count)]
