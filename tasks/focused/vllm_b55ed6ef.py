"""Short requests that finish out of order, on an engine set up for a long context.

When a request finishes and none is waiting, V1's model runner moves the batch's last request
into the gap. The parent copies a row of `max_model_len` tokens for each move, however short the
request is.

The workload enters at the scheduler's `add_request`, `schedule` and `update_from_output`, and
at `GPUModelRunner.execute_model`. An iteration runs two batches to their end, and answers with
every request's tokens. The first is large and greedy, and its prompts overflow a step's budget,
so a request can move in the middle of its prompt. The second is small, and each of its requests
has its own seed, sampling settings and penalties, which must move with it.

The stand-in model reads each request's whole cache back through the block table. The sampler is
vLLM's own, over a small vocabulary so that it costs little. The runner's device is the CPU, so a
copy to the GPU is a plain copy here. Prefix caching is off, since no prompts share a prefix.
Nothing is preempted, since the cache has room for every request.
"""

from __future__ import annotations

import gc
import random
from typing import Any

from stand_ins import v1_platform

# vLLM takes the model's limit by default. This is GLM-4-9B-Chat-1M's.
MAX_MODEL_LEN = 1048576
# Every step copies the block table to the device. A GPU does that in the background, but here it
# would be most of the time. vLLM's largest block makes the table smallest.
BLOCK_SIZE = 128
VOCAB_SIZE = 256
TOKENS_PER_STEP = 4096

GREEDY_REQUESTS = 128
SAMPLED_REQUESTS = 8
PROMPT_LENGTHS = (16, 52)
# These fill one to three blocks.
SAMPLED_PROMPT_LENGTHS = (16, 300)
# A label, or the answer to a multiple-choice question.
OUTPUT_LENGTHS = (1, 4)
# A patch that allocates its tables lazily pays for each row once, when a request first moves into
# it. These untimed runs get that over with, as it soon would be in a server.
SETTLING_RUNS = 20


def greedy_request(rng: random.Random) -> dict[str, Any]:
    # A byte is a token. Bytes cost far less to send than a list does.
    prompt = rng.randbytes(rng.randint(*PROMPT_LENGTHS))
    settings = {"max_tokens": rng.randint(*OUTPUT_LENGTHS), "temperature": 0.0}
    return {"prompt": prompt, "settings": settings}


def sampled_request(rng: random.Random) -> dict[str, Any]:
    request = greedy_request(rng)
    request["prompt"] = rng.randbytes(rng.randint(*SAMPLED_PROMPT_LENGTHS))
    request["settings"].update(
        seed=rng.getrandbits(32),
        temperature=rng.choice([0.3, 0.7, 1.0]),
        top_k=rng.choice([2, 5, 40]),
        top_p=rng.choice([0.5, 0.9, 1.0]),
        repetition_penalty=rng.choice([1.0, 1.3, 2.0]),
        presence_penalty=rng.choice([-2.0, 0.0, 2.0]),
        frequency_penalty=rng.choice([-2.0, 0.0, 2.0]),
    )
    return request


def inputs(seed: int) -> list[list[dict[str, Any]]]:
    rng = random.Random(seed)
    greedy = [greedy_request(rng) for _ in range(GREEDY_REQUESTS)]
    sampled = [sampled_request(rng) for _ in range(SAMPLED_REQUESTS)]
    return [greedy, sampled]


def prepare() -> Any:
    v1_platform.install()
    from stand_ins import v1_engine
    from stand_ins.v1_checksum_model import ChecksumModel
    from vllm.v1.core.scheduler import Scheduler

    config = v1_engine.make_config(
        ChecksumModel,
        VOCAB_SIZE,
        MAX_MODEL_LEN,
        block_size=BLOCK_SIZE,
        max_num_seqs=GREEDY_REQUESTS,
        max_num_batched_tokens=TOKENS_PER_STEP,
    )
    scheduler = Scheduler(config.scheduler_config, config.cache_config, config.lora_config)
    engine = v1_engine.Engine(config, scheduler, ChecksumModel(vllm_config=config))
    for seed in range(SETTLING_RUNS):
        run(engine, inputs(seed))
    gc.freeze()
    return engine


def generate(engine: Any, requests: list[dict[str, Any]]) -> list[bytes]:
    tokens: dict[str, list[int]] = {}
    for request in requests:
        request_id = engine.add(list(request["prompt"]), request["settings"])
        tokens[request_id] = []
    for outputs in engine.steps():
        for output in outputs:
            tokens[output.request_id].extend(output.new_token_ids)
    return [bytes(generated) for generated in tokens.values()]


def run(engine: Any, batches: list[list[dict[str, Any]]]) -> list[list[bytes]]:
    return [generate(engine, requests) for requests in batches]
