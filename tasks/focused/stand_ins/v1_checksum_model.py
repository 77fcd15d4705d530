"""A model whose logits depend on every token in a request's cache, and on their order."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from stand_ins.v1_engine import PagedModel
from vllm.forward_context import get_forward_context

# A prime, so that no change to a single token leaves the checksum as it was.
NUM_CHECKSUMS = 1009


class ChecksumModel(PagedModel):
    """Takes each request's logits from a fixed table, at the checksum of its cached tokens."""

    def __init__(self, *, vllm_config: Any, prefix: str = "") -> None:
        super().__init__(vllm_config=vllm_config, prefix=prefix)
        generator = torch.Generator().manual_seed(0)
        self.logits = torch.randn(NUM_CHECKSUMS, self.vocab_size, generator=generator)

    def forward(self, input_ids: torch.Tensor, **_: Any) -> torch.Tensor:
        attention = get_forward_context().dynamic_forward_context
        self.write(attention, input_ids)

        bounds = attention.seq_start_loc.numpy()
        starts = bounds[:-1]
        rows = np.repeat(np.arange(len(starts)), np.diff(bounds))
        positions = np.arange(len(rows)) - starts[rows]
        weighted = self.read(attention, rows, positions) * (positions + 1)
        checksums = np.add.reduceat(weighted, starts) % NUM_CHECKSUMS

        # The runner samples only from the last token that it scheduled for each request.
        last_tokens = attention.query_start_loc.numpy()[1:] - 1
        hidden_states = np.zeros(len(input_ids), dtype=np.int64)
        hidden_states[last_tokens] = checksums
        return torch.from_numpy(hidden_states)

    def compute_logits(self, hidden_states: torch.Tensor, sampling_metadata: Any) -> torch.Tensor:
        return self.logits.index_select(0, hidden_states)
