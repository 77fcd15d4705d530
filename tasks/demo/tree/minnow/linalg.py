"""Vectors and matrices of integers, which give the same answer in any order of summation."""

from __future__ import annotations

import random
from collections.abc import Sequence


def random_matrix(rows: int, columns: int, seed: int) -> list[list[int]]:
    generator = random.Random(seed)
    return [[generator.randint(-8, 8) for _ in range(columns)] for _ in range(rows)]


def dot(a: Sequence[int], b: Sequence[int]) -> int:
    total = 0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


def multiply(matrix: Sequence[Sequence[int]], vector: Sequence[int]) -> list[int]:
    return [dot(row, vector) for row in matrix]
