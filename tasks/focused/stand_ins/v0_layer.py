"""A V0 worker that pays for each token, for commits that save the model's work."""

from __future__ import annotations

import torch
from stand_ins.v0_engine import Query, Worker
from stand_ins.v0_prompts import VOCABULARY_SIZE

# Half a million operations a token, which is on the order of 10 microseconds on one core.
WIDTH = 256
INNER_WIDTH = 512


class LayerWorker(Worker):
    """Makes each token's key with one small feed-forward layer.

    The weights are -1, 0 or 1, so every sum is an exact integer however a batch is split.
    """

    def __init__(self, blocks: int) -> None:
        super().__init__(blocks)
        generator = torch.Generator().manual_seed(0)
        self.embedding = random_weights(VOCABULARY_SIZE, WIDTH, generator)
        self.up = random_weights(WIDTH, INNER_WIDTH, generator)
        self.down = random_weights(INNER_WIDTH, WIDTH, generator)

    def keys_of(self, queries: list[Query]) -> list[list[int]]:
        tokens = [token for query in queries for token in query.tokens]
        hidden = self.embedding[torch.tensor(tokens, dtype=torch.long)]
        hidden = (hidden @ self.up).relu_() @ self.down
        keys = hidden.sum(dim=1).long()
        lengths = [len(query.tokens) for query in queries]
        return [part.tolist() for part in keys.split(lengths)]


def random_weights(rows: int, columns: int, generator: torch.Generator) -> torch.Tensor:
    return torch.randint(-1, 2, (rows, columns), generator=generator).float()
