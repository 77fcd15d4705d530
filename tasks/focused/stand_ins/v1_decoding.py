"""V1's batch and sampler as of July 2025, driven in the order that the model runner drives them.

Import this after `v1_platform.install()`.
"""

from __future__ import annotations

from typing import Any

import torch
from vllm import SamplingParams
from vllm.v1.sample.sampler import Sampler
from vllm.v1.worker.gpu_input_batch import CachedRequestState, InputBatch

MAX_MODEL_LEN = 2048
MAX_REQUESTS = 256
BLOCK_SIZE = 16


class Decoder:
    """Keeps the running requests, and gives each one token a step."""

    def __init__(self, vocab_size: int) -> None:
        self.sampler = Sampler()
        self.batch = InputBatch(
            max_num_reqs=MAX_REQUESTS,
            max_model_len=MAX_MODEL_LEN,
            max_num_batched_tokens=MAX_MODEL_LEN,
            device=torch.device("cpu"),
            pin_memory=False,
            vocab_size=vocab_size,
            block_sizes=[BLOCK_SIZE],
        )
        self.running: dict[str, Any] = {}
        self.finished: list[str] = []

    def new_request(self, request_id: str, first_token: int, settings: dict[str, Any]) -> Any:
        return CachedRequestState(
            req_id=request_id,
            prompt_token_ids=[first_token],
            mm_inputs=[],
            mm_positions=[],
            sampling_params=SamplingParams(**settings),
            pooling_params=None,
            generator=None,
            block_ids=([0],),
            num_computed_tokens=0,
            output_token_ids=[],
        )

    def update_batch(self, arrivals: list[Any]) -> None:
        for request_id in self.finished:
            self.batch.remove_request(request_id)
        self.finished.clear()
        for request in arrivals:
            self.running[request.req_id] = request
            self.batch.add_request(request)
        self.batch.condense()
        self.batch.refresh_metadata()

    def sample(self, logits_table: Any) -> None:
        """In place of a model, a request's prompt picks a row of the table, and each step takes the next."""
        requests = [self.running[request_id] for request_id in self.batch.req_ids]
        rows = [request.prompt_token_ids[0] + len(request.output_token_ids) for request in requests]
        logits = torch.from_numpy(logits_table.take(rows, axis=0, mode="wrap"))
        output = self.sampler(logits, self.batch.sampling_metadata)

        for request, (token,) in zip(requests, output.sampled_token_ids.tolist()):
            request.output_token_ids.append(token)
            params = request.sampling_params
            if token in params.stop_token_ids or len(request.output_token_ids) == params.max_tokens:
                del self.running[request.req_id]
                self.finished.append(request.req_id)

    def generate(self, requests: list[dict[str, Any]], logits_table: Any) -> list[bytes]:
        """Admits one request a step, runs them all to their end, and returns their tokens."""
        outputs = []
        with torch.inference_mode():
            for number, request in enumerate(requests):
                state = self.new_request(str(number), request["token"], request["settings"])
                outputs.append(state.output_token_ids)
                self.update_batch([state])
                self.sample(logits_table)
            while self.running:
                self.update_batch([])
                self.sample(logits_table)
        return [bytes(tokens) for tokens in outputs]
