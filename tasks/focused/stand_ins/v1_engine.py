"""The V1 scheduler and GPUModelRunner of early 2025, on a CPU, around a stand-in model.

The configuration, the scheduler, the runner and the sampler are vLLM's own. The model, the
attention kernel, the GPU's properties and the pipeline group are stood in for. Import this after
`v1_platform.install()`.
"""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from stand_ins import v1_platform
from vllm import EngineArgs, ModelRegistry, SamplingParams
from vllm.distributed import parallel_state
from vllm.transformers_utils import config as hub_lookups
from vllm.v1.engine import EngineCoreRequest
from vllm.v1.request import Request
from vllm.v1.sample.sampler import Sampler

NUM_BLOCKS = 4096
ARCHITECTURE = "StandInForCausalLM"
H100_MULTIPROCESSORS = 132


def stand_in_for_gpu() -> None:
    """Supplies what the runner asks of a GPU, and of the compiled extension, when it starts."""
    kernels = v1_platform.add_empty_module("vllm.vllm_flash_attn")
    kernels.flash_attn_varlen_func = None

    properties = SimpleNamespace(multi_processor_count=H100_MULTIPROCESSORS)
    torch.cuda.get_device_properties = lambda _device: properties

    # A real group of one process would open sockets.
    parallel_state._PP = SimpleNamespace(is_first_rank=True, is_last_rank=True, world_size=1)


def make_config(model_class: type, vocab_size: int, max_model_len: int, **options: Any) -> Any:
    """Returns the VllmConfig of a tiny model. `options` are more of vLLM's engine arguments."""
    # Some versions look for a local folder on the Hub too, and wait to retry when that fails.
    hub_lookups.list_repo_files = lambda *_args, **_options: []

    ModelRegistry.register_model(ARCHITECTURE, model_class)
    description = {
        "architectures": [ARCHITECTURE],
        "model_type": "llama",
        "vocab_size": vocab_size,
        "max_position_embeddings": max_model_len,
        "hidden_size": 32,
        "num_attention_heads": 1,
        "num_hidden_layers": 1,
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(description))
        arguments = EngineArgs(
            model=folder,
            device="cpu",
            dtype="float32",
            swap_space=0,
            enforce_eager=True,
            enable_prefix_caching=False,
            skip_tokenizer_init=True,
            disable_async_output_proc=True,
            **options,
        )
        config = arguments.create_engine_config()
    config.cache_config.num_gpu_blocks = NUM_BLOCKS
    return config


class PagedModel(torch.nn.Module):
    """The base of a model whose KV cache holds token ids, and which uses vLLM's sampler."""

    def __init__(self, *, vllm_config: Any, prefix: str = "") -> None:
        super().__init__()
        self.vocab_size = vllm_config.model_config.get_vocab_size()
        self.sampler = Sampler()
        self.block_size = vllm_config.cache_config.block_size
        self.cache = torch.zeros(NUM_BLOCKS * self.block_size, dtype=torch.int64).numpy()

    def write(self, attention: Any, input_ids: torch.Tensor) -> None:
        """Puts this step's tokens in the slots that the runner gave them."""
        self.cache[attention.slot_mapping.numpy()] = input_ids.numpy()

    def read(self, attention: Any, rows: Any, positions: Any) -> Any:
        """Returns the tokens at these positions of these batch rows, by way of the block table."""
        blocks = attention.block_table.numpy()[rows, positions // self.block_size]
        return self.cache[blocks * self.block_size + positions % self.block_size]

    def sample(self, logits: torch.Tensor, sampling_metadata: Any) -> Any:
        return self.sampler(logits, sampling_metadata)


class Engine:
    """The loop of vLLM's EngineCore, without its worker and executor."""

    def __init__(self, config: Any, scheduler: Any, model: PagedModel) -> None:
        stand_in_for_gpu()
        from vllm.v1.worker.gpu_model_runner import GPUModelRunner

        self.scheduler = scheduler
        self.runner = GPUModelRunner(config, torch.device("cpu"))
        self.runner.model = model
        self.requests_added = 0

    def add(self, prompt: list[int], settings: dict[str, Any]) -> str:
        """Queues a request and returns its id. `settings` are arguments of SamplingParams."""
        request_id = str(self.requests_added)
        self.requests_added += 1
        request = EngineCoreRequest(
            request_id=request_id,
            prompt=None,
            prompt_token_ids=prompt,
            mm_inputs=None,
            mm_hashes=None,
            mm_placeholders=None,
            sampling_params=SamplingParams(**settings),
            eos_token_id=None,
            arrival_time=0.0,
            lora_request=None,
        )
        self.scheduler.add_request(Request.from_engine_core_request(request))
        return request_id

    def steps(self) -> Iterator[Any]:
        """Yields the scheduler's outputs for each step, until every request has finished."""
        while self.scheduler.has_unfinished_requests():
            scheduled = self.scheduler.schedule()
            executed = self.runner.execute_model(scheduled)
            yield self.scheduler.update_from_output(scheduled, executed)
