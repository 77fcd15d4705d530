"""A V0 worker that passes made-up logits through the tree's own sampler, on the CPU."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import torch
from stand_ins.v0_engine import Query, Worker
from stand_ins.v0_prompts import VOCABULARY_SIZE


class SamplerWorker(Worker):
    """Looks each row of logits up in a fixed table, by the digest of the cached context."""

    def __init__(self, blocks: int) -> None:
        super().__init__(blocks)
        generator = torch.Generator().manual_seed(0)
        variation = torch.randn(VOCABULARY_SIZE, VOCABULARY_SIZE, generator=generator)
        # As in a language, some tokens are likely everywhere. They recur, so penalties matter.
        popularity = torch.randn(VOCABULARY_SIZE, generator=generator)
        self.logits = variation + 2 * popularity

    @cached_property
    def sampler(self) -> Any:
        # vLLM cannot be imported until the engine starts.
        from vllm.model_executor.layers.sampler import Sampler

        return Sampler()

    def sample(self, groups: list[Any], batch: list[list[Query]]) -> Any:
        from vllm.model_executor.sampling_metadata import SamplingMetadata

        rows = []
        sequence_lengths = []
        query_lengths = []
        for queries in batch:
            for query in queries:
                rows.append(self.cache.read(query.table, query.end) % VOCABULARY_SIZE)
                sequence_lengths.append(query.end)
                query_lengths.append(len(query.tokens))
        metadata = SamplingMetadata.prepare(groups, sequence_lengths, query_lengths, device="cpu", pin_memory=False)
        return self.sampler(self.logits.index_select(0, torch.tensor(rows)), metadata)
