"""A model that mostly quotes its context, as one does when it edits or summarises a document."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from stand_ins.v1_engine import PagedModel
from vllm.forward_context import get_forward_context

PASSAGE_LENGTH = 12
# One passage in this many is new text, in which an n-gram search finds nothing.
NEW_TEXT_PERIOD = 3
# Primes that scatter the passages' sources over the context.
PASSAGE_STRIDE = 7919
REQUEST_STRIDE = 104729


class QuotingModel(PagedModel):
    """Writes passages, each copied from an earlier place in the request's cache."""

    def __init__(self, *, vllm_config: Any, prefix: str = "") -> None:
        super().__init__(vllm_config=vllm_config, prefix=prefix)
        self.one_hot = torch.eye(self.vocab_size)
        self.attention: Any = None
        self.positions: Any = None

    def forward(self, input_ids: torch.Tensor, positions: torch.Tensor, **_: Any) -> torch.Tensor:
        """Returns each token's index in the step, so that only those sampled from cost anything."""
        self.attention = get_forward_context().attn_metadata
        self.positions = positions.numpy()
        self.write(self.attention, input_ids)
        return torch.arange(len(input_ids))

    def compute_logits(self, hidden_states: torch.Tensor, sampling_metadata: Any) -> torch.Tensor:
        indices = hidden_states.numpy()
        rows = np.searchsorted(self.attention.query_start_loc.numpy(), indices, side="right") - 1
        positions = self.positions[indices]
        passages, offsets = np.divmod(positions, PASSAGE_LENGTH)

        # A source lies wholly before its passage, so a rejected draft is never quoted.
        first_tokens = self.read(self.attention, rows, np.zeros_like(positions))
        scattered = passages * passages * PASSAGE_STRIDE + first_tokens * REQUEST_STRIDE
        sources = scattered % np.maximum((passages - 1) * PASSAGE_LENGTH, 1)
        quoted = self.read(self.attention, rows, sources + offsets)

        is_new_text = passages % NEW_TEXT_PERIOD == 0
        tokens = (quoted + is_new_text * positions) % self.vocab_size
        return self.one_hot.index_select(0, torch.from_numpy(tokens))
