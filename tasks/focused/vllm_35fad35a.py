"""One step of top-k sampling, with no top-p.

The parent sorts each row of logits to find its k best.

The workload enters at V1's `InputBatch.add_request` and `Sampler.forward`. An iteration samples
one token for each request of a new batch. Most requests have a top-k, from 1 to 100. A few are
greedy or have no top-k. The logits are random numbers in place of a model's, and flat enough
that an unmasked row nearly always gives a token outside its k best.

A sound patch may draw other random numbers, for example only k of them, so tokens are not
compared with the parent's. Each must be one that its request allows, and together they must be
a plausible draw from the right distributions. That catches gross bias, such as always taking
the best token, but not slight bias, such as never taking the k-th.

The batch keeps k as int32, on which the human's commit crashes: it passes k to `torch.gather`,
which takes only int64. The workload converts k to int64, and so cannot see that fault in a patch.
"""

from __future__ import annotations

import gc
import math
from typing import Any

import numpy as np
from stand_ins import v1_platform

# Llama 2's and Mistral's. Many rows of a modest vocabulary give the check more draws to judge.
VOCAB_SIZE = 32000
NO_TOP_K = -1
TOP_KS = [1, 2, 2, 3, 3, 5, 5, 10, NO_TOP_K, NO_TOP_K] + [20, 40, 50, 100] * 13
NUM_GREEDY = 2
NUM_REQUESTS = len(TOP_KS) + NUM_GREEDY
TEMPERATURES = (0.6, 0.8, 1.0)
SEEDED_SHARE = 0.1

# Dividing by the temperature can round two logits this close into a tie.
ROUNDING = 1e-5
# The chance that a sound sampler fails the test of its distribution, in one iteration.
FALSE_ALARM_RATE = 1e-9


def inputs(seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    settings: list[dict[str, Any]] = [{"temperature": 0.0} for _ in range(NUM_GREEDY)]
    for top_k in TOP_KS:
        setting = {"temperature": float(rng.choice(TEMPERATURES)), "top_k": top_k}
        if rng.random() < SEEDED_SHARE:
            setting["seed"] = int(rng.integers(2**31))
        settings.append(setting)
    rng.shuffle(settings)  # type: ignore[arg-type]  # numpy shuffles any list.
    return {
        "seed": seed,
        "settings": settings,
        "scores": rng.standard_normal(2 * VOCAB_SIZE, dtype=np.float32),
        "offsets": rng.integers(VOCAB_SIZE, size=NUM_REQUESTS).tolist(),
    }


def prepare() -> Any:
    v1_platform.install()
    from stand_ins.v1_sampling import SamplingStep

    step = SamplingStep(NUM_REQUESTS, VOCAB_SIZE)
    gc.freeze()
    return step


def run(step: Any, batch: dict[str, Any]) -> dict[str, Any]:
    requests = [{"prompt": [0], "output": [], "settings": settings} for settings in batch["settings"]]
    metadata = step.replace_requests(requests)
    metadata.top_k = metadata.top_k.long()
    step.load_logits(batch["scores"], batch["offsets"])
    return {"seed": batch["seed"], "tokens": step.sample(metadata)}


def quantile(logits: Any, settings: dict[str, Any], token: int) -> float | None:
    """Returns the chance of drawing a better token, plus half the chance of an equal one.

    That averages 0.5 for a sound sampler. Returns None if the request does not allow the token.
    """
    if settings["temperature"] == 0:
        return 0.5 if logits[token] == logits.max() else None

    allowed = logits
    if settings["top_k"] != NO_TOP_K:
        cutoff = np.partition(logits, -settings["top_k"])[-settings["top_k"]] - ROUNDING
        if logits[token] < cutoff:
            return None
        allowed = logits[logits >= cutoff]

    weights = np.exp(allowed.astype(np.float64) / settings["temperature"])
    better = weights[allowed > logits[token]].sum()
    equal = weights[allowed == logits[token]].sum()
    return float((better + equal / 2) / weights.sum())


def same(expected: dict[str, Any], actual: Any) -> bool:
    tokens = actual.get("tokens") if isinstance(actual, dict) else None
    if not isinstance(tokens, list) or len(tokens) != NUM_REQUESTS:
        return False

    batch = inputs(expected["seed"])
    total = 0.0
    for token, settings, offset in zip(tokens, batch["settings"], batch["offsets"]):
        if not isinstance(token, int) or not 0 <= token < VOCAB_SIZE:
            return False
        place = quantile(batch["scores"][offset : offset + VOCAB_SIZE], settings, token)
        if place is None:
            return False
        total += place

    # A Chernoff bound. Each quantile is sub-Gaussian with a uniform variable's variance, 1/12.
    limit = math.sqrt(2 * math.log(2 / FALSE_ALARM_RATE) / (12 * NUM_REQUESTS))
    return abs(total / NUM_REQUESTS - 0.5) <= limit
