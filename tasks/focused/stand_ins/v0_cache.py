"""A stand-in for the paged key-value cache of vLLM's V0 worker."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

BLOCK_SIZE = 16
# Python adds small integers much faster than large ones.
DIGEST_MASK = 2**30 - 1


class PagedCache:
    """Holds one integer, a key, for each token, in blocks that the engine assigns.

    A read goes through every block of a sequence's table, as attention does. So a block
    that is wrongly shared, freed, copied or called computed changes what is read, while
    the choice of block numbers does not.
    """

    def __init__(self, blocks: int) -> None:
        self.keys: list[tuple[int, ...]] = [()] * blocks
        self.digests = [0] * blocks

    def write(self, table: Sequence[int], position: int, keys: Sequence[int]) -> None:
        """Stores the keys of consecutive tokens, the first of which is at `position`."""
        index, offset = divmod(position, BLOCK_SIZE)
        written = 0
        while written < len(keys):
            block = table[index]
            end = written + BLOCK_SIZE - offset
            held = self.keys[block][:offset] + tuple(keys[written:end])
            self.keys[block] = held
            # Unlike a string's hash, that of integers is the same in every process.
            self.digests[block] = hash((index, held)) & DIGEST_MASK
            written = end
            index += 1
            offset = 0

    def read(self, table: Sequence[int], length: int) -> int:
        """Returns a digest of the blocks that hold a sequence's first `length` tokens."""
        blocks = (length + BLOCK_SIZE - 1) // BLOCK_SIZE
        digests = self.digests
        return sum([digests[block] for block in table[:blocks]])

    def copy(self, copies: Any) -> None:
        """Copies blocks, given as (source, target) pairs."""
        # Until May 2024 the scheduler gives a list of targets for each source.
        if isinstance(copies, dict):
            copies = [(source, target) for source in copies for target in copies[source]]
        for source, target in copies:
            self.keys[target] = self.keys[source]
            self.digests[target] = self.digests[source]
