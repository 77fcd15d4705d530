"""A steady stream of requests, few of which have a logit bias or `min_tokens`.

Whenever any request joins, the parent rebuilds the tensors of its logit bias and minimum tokens
processors, whether or not the request uses them.

The workload enters at V1's `InputBatch` (`remove_request`, `add_request`, `condense` and
`refresh_metadata`) and `Sampler.forward`, in the model runner's order. In an iteration one
request joins at each step, and the answer is every request's tokens. Most requests are plain and
want a token or two. Now and then a few longer ones have a bias, or a minimum and stop tokens.
Rows are reused and moved, so tensors that are not rebuilt when they should be change the tokens.

A table of random logits stands in for the model, with a small vocabulary so that the sampler
costs little. Sampling is greedy. The scheduler and the rest of the runner are left out, because
a step of theirs costs many times what the rebuilding does. On a GPU each rebuilt tensor is also
pinned and copied to the device, which is not measured here.
"""

from __future__ import annotations

import gc
from typing import Any

import numpy as np
from stand_ins import v1_platform

VOCAB_SIZE = 256
TABLE_ROWS = 251
NUM_REQUESTS = 600
PLAIN_OUTPUT_LENGTHS = (1, 1, 1, 2, 3)

# Which of every PERIOD requests are not plain. They come close together, because stale tensors
# show only while another request still uses the processor.
PERIOD = 200
WITH_BIAS = (2, 5, 8)
WITH_MINIMUM = (11, 14, 17)
LONG_OUTPUT_LENGTHS = (10, 40)
MINIMUM_LENGTHS = (5, 20)
BIASED_TOKENS = 50
MAX_BIAS = 2.0
# Enough that a request stops soon after it may, and too soon if nothing holds it back.
NUM_STOP_TOKENS = 32


def make_request(rng: Any, number: int) -> dict[str, Any]:
    settings: dict[str, Any] = {"temperature": 0.0}
    request = {"token": int(rng.integers(VOCAB_SIZE)), "settings": settings}
    if number % PERIOD in WITH_BIAS:
        settings["max_tokens"] = int(rng.integers(*LONG_OUTPUT_LENGTHS))
        request["biased_tokens"] = rng.choice(VOCAB_SIZE, size=BIASED_TOKENS, replace=False)
        request["biases"] = rng.uniform(-MAX_BIAS, MAX_BIAS, size=BIASED_TOKENS)
    elif number % PERIOD in WITH_MINIMUM:
        settings["max_tokens"] = max(LONG_OUTPUT_LENGTHS)
        settings["min_tokens"] = int(rng.integers(*MINIMUM_LENGTHS))
        settings["stop_token_ids"] = rng.choice(VOCAB_SIZE, size=NUM_STOP_TOKENS, replace=False).tolist()
    else:
        settings["max_tokens"] = int(rng.choice(PLAIN_OUTPUT_LENGTHS))
    return request


def inputs(seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    return {
        "requests": [make_request(rng, number) for number in range(NUM_REQUESTS)],
        "logits": rng.standard_normal((TABLE_ROWS, VOCAB_SIZE), dtype=np.float32),
    }


def prepare() -> Any:
    from transformers import configuration_utils

    # This vLLM imports the name for one model's config, and the pinned transformers predates it.
    configuration_utils.layer_type_validation = None
    v1_platform.install()
    from stand_ins.v1_decoding import Decoder

    decoder = Decoder(VOCAB_SIZE)
    gc.freeze()
    return decoder


def run(decoder: Any, traffic: dict[str, Any]) -> list[bytes]:
    # A bias comes as two arrays, because the keys of plain data must be strings.
    for request in traffic["requests"]:
        if "biases" in request:
            pairs = zip(request["biased_tokens"].tolist(), request["biases"].tolist())
            request["settings"]["logit_bias"] = dict(pairs)
    return decoder.generate(traffic["requests"], traffic["logits"])
