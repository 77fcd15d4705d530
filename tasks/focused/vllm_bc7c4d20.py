"""Attends from new prompt tokens to a paged cache, with vLLM's Triton prefill kernel.

It enters through `PagedAttention.forward_prefix`. An iteration is the attention of one chunked-prefill step of
Llama 3.1 8B: 32 layers, for six sequences with about 2,048 cached and up to 512 new tokens, one with nothing cached and
one with a single new token. The last layer has a sliding window. The tensors are made on the device from the seed, and
the layers share their keys and values but not their queries.

The answer is a few random projections of each token's output, summed over the layers, and copying it to the host waits
for the device. It is compared within a tolerance, since other tile sizes round differently.

vLLM's compiled extension is an empty stand-in. ALiBi and FP8 caches are left out. Triton needs a C compiler to launch a
kernel on a GPU. `FOCUSED_DEVICE=cpu` runs a much smaller step in Triton's interpreter, which checks the answers only.
"""

from __future__ import annotations

import gc
import itertools
import os
import random
from dataclasses import dataclass
from typing import Any

import numpy


@dataclass(frozen=True)
class Sizes:
    layers: int
    query_heads: int
    cache_heads: int
    long_sequences: int
    cached_tokens: tuple[int, int]
    new_tokens: tuple[int, int]


GPU_SIZES = Sizes(
    layers=32,
    query_heads=32,
    cache_heads=8,
    long_sequences=6,
    cached_tokens=(1_984, 2_112),
    new_tokens=(448, 512),
)
CPU_SIZES = Sizes(
    layers=2,
    query_heads=2,
    cache_heads=1,
    long_sequences=1,
    cached_tokens=(33, 48),
    new_tokens=(129, 144),
)
DEVICE = os.environ.get("FOCUSED_DEVICE", "cuda")
SIZES = CPU_SIZES if DEVICE == "cpu" else GPU_SIZES
HEAD_SIZE = 128
BLOCK_SIZE = 16
BLOCKS_PER_SEQUENCE = (SIZES.cached_tokens[1] + SIZES.new_tokens[1]) // BLOCK_SIZE
SLIDING_WINDOW = SIZES.cached_tokens[1] // 2
PROJECTIONS = 16
# The error allowed in a token's projections, as a share of their length. Rounding to float16 gives about 0.001.
TOLERANCE = 0.02


def inputs(seed: int) -> dict[str, Any]:
    rng = random.Random(seed)
    lengths = [(rng.randint(*SIZES.cached_tokens), rng.randint(*SIZES.new_tokens)) for _ in range(SIZES.long_sequences)]
    # The longest chunk is always the same, so that a kernel that is specialised for it compiles only once.
    lengths.append((0, SIZES.new_tokens[1]))
    lengths.append((rng.randint(*SIZES.cached_tokens), 1))
    rng.shuffle(lengths)

    blocks = numpy.random.default_rng(seed).permutation(len(lengths) * BLOCKS_PER_SEQUENCE)
    return {
        "seed": seed,
        "new_tokens": [new for _, new in lengths],
        "all_tokens": [cached + new for cached, new in lengths],
        "block_tables": blocks.astype(numpy.int32).reshape(len(lengths), BLOCKS_PER_SEQUENCE),
    }


def prepare() -> Any:
    from stand_ins.api_installation import pretend_installed

    if DEVICE == "cpu":
        os.environ["TRITON_INTERPRET"] = "1"
    pretend_installed()
    from vllm.attention.ops.paged_attn import PagedAttention
    from vllm.platforms import current_platform

    if DEVICE != "cpu" and not current_platform.is_cuda():
        raise RuntimeError("vLLM found no NVIDIA GPU. Set FOCUSED_DEVICE=cpu to check the answers without one.")
    gc.freeze()
    return PagedAttention


def run(state: Any, inputs: dict[str, Any]) -> Any:
    import torch

    attention = state
    generator = torch.Generator(DEVICE).manual_seed(inputs["seed"])
    tokens = sum(inputs["new_tokens"])
    blocks = inputs["block_tables"].size
    cache = draw(generator, *attention.get_kv_cache_shape(blocks, BLOCK_SIZE, SIZES.cache_heads, HEAD_SIZE))
    key_cache, value_cache = attention.split_kv_cache(cache, SIZES.cache_heads, HEAD_SIZE)
    keys = draw(generator, tokens, SIZES.cache_heads, HEAD_SIZE)
    values = draw(generator, tokens, SIZES.cache_heads, HEAD_SIZE)

    block_tables = torch.from_numpy(inputs["block_tables"]).to(DEVICE)
    query_starts = torch.tensor([0, *itertools.accumulate(inputs["new_tokens"])], dtype=torch.int32, device=DEVICE)
    sequence_lengths = torch.tensor(inputs["all_tokens"], dtype=torch.int32, device=DEVICE)
    cache_scale = torch.tensor(1.0, device=DEVICE)

    projections = torch.zeros(tokens, PROJECTIONS, device=DEVICE)
    for layer in range(SIZES.layers):
        output = attention.forward_prefix(
            query=draw(generator, tokens, SIZES.query_heads, HEAD_SIZE),
            key=keys,
            value=values,
            kv_cache_dtype="auto",
            key_cache=key_cache,
            value_cache=value_cache,
            block_tables=block_tables,
            query_start_loc=query_starts,
            seq_lens_tensor=sequence_lengths,
            max_query_len=max(inputs["new_tokens"]),
            alibi_slopes=None,
            sliding_window=SLIDING_WINDOW if layer == SIZES.layers - 1 else None,
            k_scale=cache_scale,
            v_scale=cache_scale,
        )
        directions = draw(generator, SIZES.query_heads * HEAD_SIZE, PROJECTIONS)
        projections += output.flatten(1) @ directions
    return projections.cpu().numpy()


def draw(generator: Any, *shape: int) -> Any:
    import torch

    return torch.randn(shape, generator=generator, dtype=torch.float16, device=DEVICE)


def same(expected: Any, actual: Any) -> bool:
    if not isinstance(actual, numpy.ndarray) or actual.shape != expected.shape:
        return False
    errors = numpy.linalg.norm(actual - expected, axis=1)
    lengths = numpy.linalg.norm(expected, axis=1)
    return bool(numpy.all(errors <= TOLERANCE * lengths))
