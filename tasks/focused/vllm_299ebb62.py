"""One step of greedy sampling with a repetition penalty.

The parent applies the penalty by indexing the logits with boolean masks. On a GPU each mask
makes the host wait for the device. On a CPU there is no wait, and what is measured is the cost
of the indexing itself.

The workload enters at V1's `InputBatch.add_request` and `Sampler.forward`. An iteration samples
one token for each request of a new batch, and answers with the tokens. The requests have
repetition, frequency and presence penalties, and prompts and outputs of different lengths.

The logits are random numbers in place of a model's. In each row a few tokens stand out, so that
the penalties decide among them: some are from the prompt, some from the output, and some are
new. Some rows are all negative, where the penalty multiplies instead of dividing. The best two
tokens are never so close that rounding could swap them. Random sampling is left out, because
drawing the numbers would take longer on a CPU than the penalties do.
"""

from __future__ import annotations

import gc
from typing import Any

import numpy as np
from stand_ins import v1_platform

# Qwen2.5's, whose generation config asks for a repetition penalty.
VOCAB_SIZE = 151936
NUM_REQUESTS = 16
PROMPT_LENGTHS = (100, 1000)
OUTPUT_LENGTHS = (0, 10, 50, 100)
# An output repeats a few words, so that the frequency penalty has counts above 1.
OUTPUT_WORDS = 20
REPETITION_PENALTIES = (0.9, 1.0, 1.05, 1.1, 1.1, 1.3)
OTHER_PENALTIES = (0.0, 0.0, -0.2, 0.3)

# Standard normal logits stay far below the favourites, whatever the penalties.
FAVOURITE_LOGITS = (18.0, 22.0)
FAVOURITES_OF_A_KIND = 4
ROW_SHIFTS = (0.0, 0.0, -30.0)
MIN_LEAD = 1e-3


def penalised(request: dict[str, Any], token: int, logit: float) -> float:
    """Returns what the penalties should make of a logit."""
    settings = request["settings"]
    count = np.count_nonzero(request["output"] == token)
    if count or token in request["prompt"]:
        penalty = settings["repetition_penalty"]
        logit = logit / penalty if logit > 0 else logit * penalty
    if count:
        logit -= settings["frequency_penalty"] * count + settings["presence_penalty"]
    return logit


def make_request(rng: Any) -> dict[str, Any]:
    prompt = rng.integers(VOCAB_SIZE, size=rng.integers(*PROMPT_LENGTHS))
    words = rng.integers(VOCAB_SIZE, size=OUTPUT_WORDS)
    output = rng.choice(words, size=rng.choice(OUTPUT_LENGTHS))
    new_tokens = rng.integers(VOCAB_SIZE, size=FAVOURITES_OF_A_KIND)
    old_tokens = [rng.choice(kind, size=FAVOURITES_OF_A_KIND) for kind in (prompt, words)]
    favourites = np.unique([new_tokens, *old_tokens])
    shift = float(rng.choice(ROW_SHIFTS))
    return {
        "prompt": prompt,
        "output": output,
        "settings": {
            "temperature": 0.0,
            "repetition_penalty": float(rng.choice(REPETITION_PENALTIES)),
            "frequency_penalty": float(rng.choice(OTHER_PENALTIES)),
            "presence_penalty": float(rng.choice(OTHER_PENALTIES)),
        },
        "shift": shift,
        "favourites": favourites,
        "favourite_logits": rng.uniform(*FAVOURITE_LOGITS, size=len(favourites)) + shift,
    }


def has_clear_winner(request: dict[str, Any]) -> bool:
    favourites = zip(request["favourites"], request["favourite_logits"])
    scores = sorted(penalised(request, token, logit) for token, logit in favourites)
    return scores[-1] - scores[-2] > MIN_LEAD


def inputs(seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    requests: list[dict[str, Any]] = []
    while len(requests) < NUM_REQUESTS:
        request = make_request(rng)
        if has_clear_winner(request):
            requests.append(request)
    return {
        "requests": requests,
        "scores": rng.standard_normal(VOCAB_SIZE + NUM_REQUESTS, dtype=np.float32),
    }


def prepare() -> Any:
    v1_platform.install()
    from stand_ins.v1_sampling import SamplingStep

    step = SamplingStep(NUM_REQUESTS, VOCAB_SIZE)
    gc.freeze()
    return step


def run(step: Any, batch: dict[str, Any]) -> list[int]:
    rows = step.load_logits(batch["scores"], list(range(NUM_REQUESTS)))
    requests = []
    for row, request in zip(rows, batch["requests"]):
        row += request["shift"]
        row[request["favourites"]] = request["favourite_logits"]
        prompt = request["prompt"].tolist()
        output = request["output"].tolist()
        requests.append({"prompt": prompt, "output": output, "settings": request["settings"]})
    return step.sample(step.replace_requests(requests))
