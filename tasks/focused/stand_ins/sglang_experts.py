"""What SGLang's expert balancer needs around it, as one rank with no model, no GPU and no peers."""

from __future__ import annotations

import tempfile
from typing import Any

import torch
import transformers
from sglang.srt.configs.model_config import ModelConfig
from sglang.srt.managers import expert_distribution, expert_location
from sglang.srt.managers.eplb_manager import EPLBManager
from sglang.srt.managers.schedule_batch import global_server_args_dict
from sglang.srt.server_args import ServerArgs

# Importing this module also registers the "fake" backend, a process group that talks to nobody.
from torch.testing._internal.distributed.fake_pg import FakeStore


class StandInRecorder(expert_distribution.ExpertDistributionRecorder):
    """Reports the token counts that it was given, by layer and expert."""

    token_counts: Any = None

    @property
    def recording(self) -> bool:
        return True

    def dump_record(self, output_mode: str = "file") -> dict[str, Any]:
        # The real recorder's first dimension is the forward pass.
        return {"logical_count": self.token_counts.unsqueeze(0)}


class StandInModelRunner:
    """Takes a new placement of the experts, and has no weights to move."""

    def __init__(self, server_args: Any, rank: int) -> None:
        self.server_args = server_args
        self.model_config = ModelConfig.from_server_args(server_args)
        self.device = server_args.device
        self.tp_size = server_args.tp_size
        self.tp_rank = rank

    def update_expert_location(self, new_expert_location_metadata: Any) -> None:
        expert_location.get_global_expert_location_metadata().update(new_expert_location_metadata)


def build_runner(layers: int, experts: int, rank: int, **server_arguments: Any) -> StandInModelRunner:
    """Builds a runner with SGLang's own arguments and configuration, for a DeepSeek-V3 of this size."""
    config = transformers.DeepseekV3Config(
        architectures=["DeepseekV3ForCausalLM"],
        num_hidden_layers=layers,
        n_routed_experts=experts,
    )
    with tempfile.TemporaryDirectory() as folder:
        config.save_pretrained(folder)
        server_args = ServerArgs(
            model_path=folder,
            device="cpu",
            enable_ep_moe=True,
            enable_eplb=True,
            **server_arguments,
        )
        return StandInModelRunner(server_args, rank)


def start_balancer(runner: StandInModelRunner) -> tuple[Any, StandInRecorder]:
    """Sets SGLang's globals as its model runner would, and returns the balancer and the recorder that it reads."""
    server_args = runner.server_args
    torch.distributed.init_process_group("fake", store=FakeStore(), rank=runner.tp_rank, world_size=runner.tp_size)
    # The balancer waits for the GPU, only to time itself.
    torch.cuda.synchronize = lambda device=None: None
    global_server_args_dict["ep_dispatch_algorithm"] = server_args.ep_dispatch_algorithm

    placement = expert_location.compute_initial_expert_location_metadata(server_args, runner.model_config)
    expert_location.set_global_expert_location_metadata(placement)
    recorder = StandInRecorder()
    expert_distribution.set_global_expert_distribution_recorder(recorder)
    return EPLBManager(runner), recorder
