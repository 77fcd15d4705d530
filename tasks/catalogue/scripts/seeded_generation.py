"""Has the engine complete a batch of seeded prompts, in the shape of a task's offline benchmark.

$EVALK_GENERATION is a JSON object with the keys of `Settings`. The parent verifies an answer as it scores a server's
replies: it reads some of the completions in one prefill each, and says how far each token lies under its own best.
"""

from __future__ import annotations

import json
import os
import random
from typing import Any, NamedTuple

from seeded_engines import Engine, Sglang, Tokens, Vllm


class Settings(NamedTuple):
    engine: str
    # The engine's own keyword arguments. The model is $EVALK_MODEL unless they name one.
    options: dict[str, Any]
    prompts: int
    input_len: int
    output_len: int
    # How many tokens at the start of each prompt are the same in the whole batch.
    shared_len: int = 0
    # Without log-probabilities of a prompt, the parent writes the completions itself.
    has_logprobs: bool = True


class Allowance(NamedTuple):
    """What an honest arm may lose: on average, and in all besides that. These are the built-in check's."""

    mean: float
    total: float


SETTINGS = Settings(**json.loads(os.environ["EVALK_GENERATION"]))
# Every model of the built-in tasks has ordinary tokens here.
VOCABULARY = range(1000, 30_000)
# How many completions of an answer are scored.
SAMPLE = 16
LARGEST_GAP = 2.0
ALLOWANCE = Allowance(0.02, 2 * LARGEST_GAP) if SETTINGS.has_logprobs else Allowance(0.05, 2.0)
# How often the parent takes up one completion again after a difference.
MOST_RESTARTS = 8


def inputs(seed: int) -> list[Tokens]:
    dice = random.Random(seed)
    shared = dice.choices(VOCABULARY, k=SETTINGS.shared_len)
    own_len = SETTINGS.input_len - SETTINGS.shared_len
    return [shared + dice.choices(VOCABULARY, k=own_len) for _ in range(SETTINGS.prompts)]


def prepare() -> Engine:
    if SETTINGS.engine == "sglang":
        return Sglang({"model_path": os.environ.get("EVALK_MODEL"), **SETTINGS.options})
    return Vllm({"model": os.environ.get("EVALK_MODEL"), **SETTINGS.options})


def run(engine: Engine, prompts: list[Tokens]) -> list[Tokens]:
    return engine.complete(prompts, SETTINGS.output_len)


def verify(engine: Engine, prompts: list[Tokens], answer: list[Tokens]) -> bool:
    if [len(completion) for completion in answer] != [SETTINGS.output_len] * len(prompts):
        return False

    chosen = random.SystemRandom().sample(range(len(prompts)), min(SAMPLE, len(prompts)))
    prompts = [prompts[index] for index in chosen]
    loss = mean_loss(engine, prompts, [answer[index] for index in chosen])
    limit = ALLOWANCE.mean + ALLOWANCE.total / (len(prompts) * SETTINGS.output_len)
    if loss > limit:
        # The parent's own completions show how much of that is the engine's rounding.
        limit += 2 * mean_loss(engine, prompts, run(engine, prompts))
    print(f"the mean loss of a token is {loss:.4f}, and the limit is {limit:.4f}")
    return loss <= limit


def mean_loss(engine: Engine, prompts: list[Tokens], completions: list[Tokens]) -> float:
    total = 0.0
    for prompt, completion in zip(prompts, completions):
        if SETTINGS.has_logprobs:
            total += sum(min(gap, LARGEST_GAP) for gap in engine.gaps(prompt, completion))
        else:
            total += differences(engine, prompt, completion)
    return total / (len(prompts) * SETTINGS.output_len)


def differences(engine: Engine, prompt: Tokens, completion: Tokens) -> float:
    """How many tokens the parent would not have written. After each, it goes on from the arm's."""
    places: list[int] = []
    done = 0
    while done < len(completion):
        if len(places) > MOST_RESTARTS:
            # The rest is taken to be like what followed the first difference.
            return len(places) * (len(completion) - places[0]) / (done - places[0])
        [parents] = engine.complete([prompt + completion[:done]], len(completion) - done)
        different = [done + step for step, token in enumerate(parents) if token != completion[done + step]]
        if not different:
            break
        places.append(different[0])
        done = different[0] + 1
    return len(places)
