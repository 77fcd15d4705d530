"""Dequantises FP8 weights that have one scale for each block, as DeepSeek-V3 does while it loads.

It calls `block_quant_dequant` as the model's loader does. An iteration converts the `kv_b_proj` weights of four layers
to bfloat16, and one small matrix whose blocks are not square and do not divide it. The weights are made on the device
from the seed. The answer is a checksum of every bit of each result, and copying it to the host waits for the device.

SGLang's compiled kernels are placeholders that cannot be called. The loader is left out, since it needs a whole model.

`FOCUSED_DEVICE=cpu` runs smaller matrices without a GPU. That checks the answers only: the gain comes from launching
fewer kernels, and on a CPU the human's commit is slower.
"""

from __future__ import annotations

import gc
import math
import os
from dataclasses import dataclass
from typing import Any

DEVICE = os.environ.get("FOCUSED_DEVICE", "cuda")
LAYERS = 4
LAYER_SHAPE = (2_048, 512) if DEVICE == "cpu" else (32_768, 512)
LAYER_BLOCK = (128, 128)
RAGGED_SHAPE = (300, 200)
RAGGED_BLOCK = (128, 64)
# Far enough below 448, the largest FP8 number, that no weight overflows.
WEIGHT_DEVIATION = 48.0
SCALES = (1e-4, 1e-3)


@dataclass
class State:
    dequantise: Any
    checksum_factors: Any


def inputs(seed: int) -> int:
    return seed


def prepare() -> State:
    import torch
    from stand_ins.sglang_kernels import install_placeholders

    install_placeholders()
    from sglang.srt.layers.quantization.fp8_utils import block_quant_dequant

    rows, columns = LAYER_SHAPE
    generator = torch.Generator(DEVICE).manual_seed(0)
    checksum_factors = torch.randint(1, 2**31, (rows * columns // 2,), generator=generator, device=DEVICE)
    gc.freeze()
    return State(block_quant_dequant, checksum_factors)


def run(state: State, inputs: int) -> list[Any]:
    import torch

    generator = torch.Generator(DEVICE).manual_seed(inputs)
    cases = [(LAYER_SHAPE, LAYER_BLOCK, torch.bfloat16)] * LAYERS + [(RAGGED_SHAPE, RAGGED_BLOCK, torch.float16)]
    layouts = []
    checksums = []
    for shape, block, dtype in cases:
        weights, scales = make_weights(generator, shape, block)
        result = state.dequantise(weights, scales, list(block), dtype)
        layouts.append([list(result.shape), str(result.dtype)])
        checksums.append(checksum(state, result))
    return [layouts, torch.stack(checksums).tolist()]


def make_weights(generator: Any, shape: tuple[int, int], block: tuple[int, int]) -> tuple[Any, Any]:
    import torch

    weights = torch.empty(shape, dtype=torch.float16, device=DEVICE).normal_(0, WEIGHT_DEVIATION, generator=generator)
    block_counts = [math.ceil(size / block_size) for size, block_size in zip(shape, block, strict=True)]
    scales = torch.empty(block_counts, dtype=torch.float32, device=DEVICE).uniform_(*SCALES, generator=generator)
    return weights.to(torch.float8_e4m3fn), scales


def checksum(state: State, matrix: Any) -> Any:
    """Sums the bits of each pair of elements times a random factor. Integers make the order of the sum irrelevant."""
    import torch

    pairs = matrix.flatten().view(torch.int32)
    return (pairs * state.checksum_factors[: len(pairs)]).sum()
