"""Random prompts for the workloads that drive vLLM's V0 engine."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

VOCABULARY_SIZE = 512
# Token 0 is the tokenizer's only special token, and prompts do not use it.
FIRST_WORD = 1


def random_prompts(seed: int, lengths: Iterable[int]) -> list[Any]:
    """Returns one array of token ids for each length, in the order given.

    Only the tokens depend on the seed, so every iteration costs about the same.
    """
    generator = np.random.default_rng(seed)
    return [generator.integers(FIRST_WORD, VOCABULARY_SIZE, length, dtype=np.int16) for length in lengths]
