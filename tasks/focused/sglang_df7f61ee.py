"""Rebalances a mixture of experts over its ranks, and routes tokens to the new places.

It enters through `EPLBManager.rebalance`, with `--ep-dispatch-algorithm dynamic`. An iteration rebalances once from
seeded token counts, as one rank of a large deployment with one expert on each GPU. It then routes tokens for every
expert of every layer, as a model's layer does. The answer is the placement and the replicas that the tokens reached.

The model's configuration is DeepSeek-V3's experts in a few layers. The recorder of token counts, the model runner and
the process group are stand-ins, and the tables are on the CPU. No weights move, since that takes the other ranks.

Static dispatch still needs the table that the human's commit skips. So an iteration also builds that table for one
small layer, and reports which expert each entry leads to and whether it is on this rank. Which of several remote
replicas it names is left out, since that is a random choice.
"""

from __future__ import annotations

import gc
from dataclasses import dataclass
from typing import Any

import numpy

LAYERS = 2
EXPERTS = 256
REDUNDANT_EXPERTS = 32
RANKS = EXPERTS + REDUNDANT_EXPERTS
GPUS_PER_NODE = 8
RANK = 3
# A token goes to a random replica. This many are all but certain to reach each one, whatever the random numbers are.
TOKENS_PER_EXPERT = 256
EXPERTS_PER_TOKEN = 8
# The logarithm of an expert's token count. The busiest experts get about three replicas.
LOG_COUNT_MEAN = 12.0
LOG_COUNT_DEVIATION = 0.6

STATIC_EXPERTS = 16
STATIC_REDUNDANT_EXPERTS = 8
STATIC_RANKS = 4


@dataclass
class State:
    manager: Any
    recorder: Any
    chosen_experts: Any
    static_runner: Any


def inputs(seed: int) -> dict[str, Any]:
    rng = numpy.random.default_rng(seed)
    token_counts = rng.lognormal(LOG_COUNT_MEAN, LOG_COUNT_DEVIATION, (LAYERS, EXPERTS))
    redundant_experts = rng.integers(STATIC_EXPERTS, size=STATIC_REDUNDANT_EXPERTS)
    static_placement = rng.permutation([*range(STATIC_EXPERTS), *redundant_experts])
    return {"token_counts": token_counts.astype(numpy.int32), "static_placement": static_placement.tolist()}


def prepare() -> State:
    import torch
    from stand_ins.sglang_kernels import install_placeholders

    install_placeholders()
    from stand_ins.sglang_experts import build_runner, start_balancer

    runner = build_runner(
        layers=LAYERS,
        experts=EXPERTS,
        rank=RANK,
        tp_size=RANKS,
        nnodes=RANKS // GPUS_PER_NODE,
        ep_num_redundant_experts=REDUNDANT_EXPERTS,
        ep_dispatch_algorithm="dynamic",
    )
    static_runner = build_runner(
        layers=1,
        experts=STATIC_EXPERTS,
        rank=RANK,
        tp_size=STATIC_RANKS,
        ep_num_redundant_experts=STATIC_REDUNDANT_EXPERTS,
        ep_dispatch_algorithm="static",
    )
    manager, recorder = start_balancer(runner)
    chosen_experts = torch.arange(EXPERTS).repeat(TOKENS_PER_EXPERT).view(-1, EXPERTS_PER_TOKEN)
    gc.freeze()
    return State(manager, recorder, chosen_experts, static_runner)


def run(state: State, inputs: dict[str, Any]) -> dict[str, Any]:
    import torch
    from sglang.srt.managers.expert_location import get_global_expert_location_metadata

    state.recorder.token_counts = torch.from_numpy(inputs["token_counts"])
    state.manager.rebalance()
    return {
        "placement": get_global_expert_location_metadata().physical_to_logical_map.tolist(),
        "routes": [route(state, layer) for layer in range(LAYERS)],
        "static_routes": route_statically(state.static_runner, inputs["static_placement"]),
    }


def route(state: State, layer: int) -> Any:
    """Returns the pairs of an expert and a replica that its tokens reached, each as `expert * RANKS + replica`."""
    from sglang.srt.managers.expert_location_dispatch import ExpertLocationDispatchInfo, topk_ids_logical_to_physical

    dispatch = ExpertLocationDispatchInfo.init_new(layer_id=layer)
    replicas = topk_ids_logical_to_physical(state.chosen_experts.clone(), dispatch)
    reached = numpy.zeros((EXPERTS, RANKS), dtype=bool)
    reached[state.chosen_experts.numpy(), replicas.numpy()] = True
    return numpy.flatnonzero(reached)


def route_statically(runner: Any, placement: list[int]) -> list[tuple[int, bool]]:
    """Returns, for each expert, which expert its tokens reach and whether they stay on this rank."""
    from sglang.srt.managers.expert_location import ExpertLocationMetadata

    locations = ExpertLocationMetadata.init_by_mapping(runner.server_args, runner.model_config, [placement])
    replicas = locations.logical_to_rank_dispatch_physical_map[0].tolist()
    replicas_per_rank = len(placement) // STATIC_RANKS
    return [(placement[replica], replica // replicas_per_rank == RANK) for replica in replicas]
