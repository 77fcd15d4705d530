"""V1's sampler and the batch that feeds it, as of spring 2025, without a model or a scheduler.

Import this after `v1_platform.install()`.
"""

from __future__ import annotations

from typing import Any

import torch
from vllm import SamplingParams
from vllm.v1.sample.sampler import Sampler
from vllm.v1.worker.gpu_input_batch import CachedRequestState, InputBatch

MAX_MODEL_LEN = 2048
BLOCK_SIZE = 16


class SamplingStep:
    """Builds the sampler's metadata with vLLM's own batch, so that a patch may add to it."""

    def __init__(self, num_requests: int, vocab_size: int) -> None:
        self.sampler = Sampler()
        self.logits = torch.empty(num_requests, vocab_size)
        self.batch = InputBatch(
            max_num_reqs=num_requests,
            max_model_len=MAX_MODEL_LEN,
            max_num_blocks_per_req=MAX_MODEL_LEN // BLOCK_SIZE,
            device=torch.device("cpu"),
            pin_memory=False,
            vocab_size=vocab_size,
        )

    def replace_requests(self, requests: list[dict[str, Any]]) -> Any:
        """Fills the batch anew, and returns its SamplingMetadata.

        A request has a `prompt`, its `output` so far, and `settings` for SamplingParams.
        """
        for row, request in enumerate(requests):
            self.batch.remove_request(str(row))
            params = SamplingParams(**request["settings"])
            generator = None
            if params.seed is not None:
                generator = torch.Generator().manual_seed(params.seed)
            state = CachedRequestState(
                req_id=str(row),
                prompt_token_ids=request["prompt"],
                prompt=None,
                mm_inputs=[],
                mm_positions=[],
                sampling_params=params,
                generator=generator,
                block_ids=[],
                num_computed_tokens=0,
                output_token_ids=request["output"],
            )
            self.batch.add_request(state, row)
        self.batch.refresh_sampling_metadata()
        return self.batch.sampling_metadata

    def load_logits(self, scores: Any, offsets: list[int]) -> Any:
        """Makes each row a window on `scores`, and returns the rows as a writable array.

        To send whole rows would take a good part of the time that sampling them does.
        """
        rows = self.logits.numpy()
        for row, offset in zip(rows, offsets):
            row[:] = scores[offset : offset + len(row)]
        return rows

    def sample(self, metadata: Any) -> list[int]:
        with torch.inference_mode():
            output = self.sampler(self.logits, metadata)
        return output.sampled_token_ids.flatten().tolist()
