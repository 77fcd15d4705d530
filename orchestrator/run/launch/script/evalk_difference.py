"""Finds the first place where two pieces of plain data differ."""

from __future__ import annotations

import array
import reprlib
from typing import Any

from evalk_plain import is_numpy, place

SEQUENCES = (list, array.array)
# How much of a long text is quoted on each side of its first difference.
CONTEXT = 15


def first_difference(expected: Any, actual: Any, path: list[int | str]) -> str | None:
    """`None` if they are equal. Unlike `==`, this takes NaN to equal NaN."""
    if is_numpy(expected, "ndarray") and is_numpy(actual, "ndarray"):
        return of_arrays(expected, actual, path)
    if is_numpy(expected, "ndarray") or is_numpy(actual, "ndarray"):
        return sentence(path, f"is of the type {type(actual).__name__}", type(expected).__name__)
    if isinstance(expected, dict) and isinstance(actual, dict):
        return of_dicts(expected, actual, path)
    if isinstance(expected, SEQUENCES) and isinstance(actual, SEQUENCES):
        return of_sequences(expected, actual, path)
    if expected == actual or (is_nan(expected) and is_nan(actual)):
        return None
    if isinstance(expected, (str, bytes)) and type(actual) is type(expected):
        return of_texts(expected, actual, path)
    return sentence(path, f"is {reprlib.repr(actual)}", reprlib.repr(expected))


def is_nan(value: object) -> bool:
    return isinstance(value, (float, complex)) and value != value


def sentence(path: list[int | str], ours: str, parents: object) -> str:
    return f"{place('answer', path)} {ours} where the parent has {parents}"


def of_dicts(expected: dict[str, object], actual: dict[str, object], path: list[int | str]) -> str | None:
    for key in expected:
        if key not in actual:
            return f"{place('answer', path)} lacks the key {reprlib.repr(key)}"
        found = first_difference(expected[key], actual[key], [*path, key])
        if found:
            return found
    for key in actual:
        if key not in expected:
            return sentence(path, f"has the key {reprlib.repr(key)}", "no such key")
    return None


def of_sequences(expected: Any, actual: Any, path: list[int | str]) -> str | None:
    for index, (theirs, ours) in enumerate(zip(expected, actual)):
        found = first_difference(theirs, ours, [*path, index])
        if found:
            return found
    if len(expected) != len(actual):
        return sentence(path, f"has {len(actual)} items", len(expected))
    return None


def of_texts(expected: Any, actual: Any, path: list[int | str]) -> str:
    shorter = min(len(expected), len(actual))
    index = next((index for index in range(shorter) if expected[index] != actual[index]), shorter)
    start = max(index - CONTEXT, 0)
    around = slice(start, index + CONTEXT)
    verb = f"from position {start} reads" if start else "reads"
    return sentence(path, f"{verb} {actual[around]!r}", repr(expected[around]))


def of_arrays(expected: Any, actual: Any, path: list[int | str]) -> str | None:
    import numpy

    if expected.shape != actual.shape:
        return sentence(path, f"has the shape {actual.shape}", expected.shape)
    if (expected.dtype.kind in "SU") != (actual.dtype.kind in "SU"):
        return sentence(path, f"is an array of {actual.dtype}", expected.dtype)
    both_nan = (expected != expected) & (actual != actual)
    differs = (expected != actual) & ~both_nan
    if not differs.any():
        return None
    index = tuple(map(int, numpy.unravel_index(differs.argmax(), differs.shape)))
    return sentence([*path, *index], f"is {actual[index].item()!r}", repr(expected[index].item()))
