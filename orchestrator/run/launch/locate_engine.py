"""Prints where a module would be imported from, and whether that is inside the current folder. Imports nothing."""

import importlib.util
import os
import sys


def places(module: str) -> "list[str]":
    spec = importlib.util.find_spec(module)
    if spec is None:
        return []
    return [os.path.realpath(place) for place in spec.submodule_search_locations or [spec.origin or ""]]


def main() -> None:
    tree = os.path.realpath(".")
    # A script in a subfolder does not search the current folder, so an installed copy would win there.
    if sys.path[0] == "":
        del sys.path[0]
    found = places(sys.argv[1])
    if not found:
        sys.path.insert(0, tree)
        found = places(sys.argv[1])
    for place in found or ["nowhere"]:
        print("inside:" if place.startswith(tree + os.sep) else "outside:", place)


main()
