"""N-gram speculative decoding over long prompts.

After each step, V1's model runner searches every request's context for its last few tokens, and
drafts the tokens that followed them. The parent does the search in Python.

The workload enters at the scheduler's `add_request`, `schedule` and `update_from_output`, and
at `GPUModelRunner.execute_model`. An iteration runs a few greedy requests to their end. Drafts
never change a greedy request's text, only how soon it comes, so the answer is the tokens that
each request gained in each step. A search that misses a match, or picks another, changes that.

The stand-in model quotes passages from its cache, which it reads through the block table, and
writes new text between them. The sampler and the rejection sampler are vLLM's own, over a small
vocabulary so that they cost little. All prompts fit in one step, because this version drafts
from a discarded token when a prompt is split. A search that is compiled on its first call is
compiled before the timed iterations.
"""

from __future__ import annotations

import gc
import random
from typing import Any

from stand_ins import v1_platform

MAX_MODEL_LEN = 8192
BLOCK_SIZE = 16
VOCAB_SIZE = 256
# The default for offline inference on an H100.
TOKENS_PER_STEP = 16384
NGRAM_LENGTH = 3
DRAFT_LENGTH = 5

LONG_PROMPT_LENGTHS = (1500, 2000, 2500, 3000, 3000, 3500)
OUTPUT_LENGTH = 64
# Prompts repeat phrases, so that an n-gram can occur in several places with different sequels.
NUM_PHRASES = 400
PHRASE_LENGTHS = (2, 8)
# In text of two letters, partial matches overlap all the time.
TWO_LETTER_PROMPT_LENGTH = 200


def prose(rng: random.Random, length: int) -> bytes:
    """Returns a prompt. A byte is a token, since bytes cost far less to send than a list does."""
    phrases = [rng.randbytes(rng.randint(*PHRASE_LENGTHS)) for _ in range(NUM_PHRASES)]
    return b"".join(rng.choices(phrases, k=length))[:length]


def inputs(seed: int) -> list[bytes]:
    rng = random.Random(seed)
    prompts = [prose(rng, length) for length in LONG_PROMPT_LENGTHS]
    prompts.append(bytes(rng.choices(b"ab", k=TWO_LETTER_PROMPT_LENGTH)))
    # The first search of this request has a context that is shorter than an n-gram.
    prompts.append(rng.randbytes(1))
    return prompts


def prepare() -> Any:
    v1_platform.install()
    from stand_ins import v1_engine
    from stand_ins.v1_quoting_model import QuotingModel
    from vllm.v1.core.scheduler import Scheduler

    config = v1_engine.make_config(
        QuotingModel,
        VOCAB_SIZE,
        MAX_MODEL_LEN,
        block_size=BLOCK_SIZE,
        max_num_batched_tokens=TOKENS_PER_STEP,
        speculative_model="[ngram]",
        num_speculative_tokens=DRAFT_LENGTH,
        ngram_prompt_lookup_min=NGRAM_LENGTH,
        ngram_prompt_lookup_max=NGRAM_LENGTH,
    )
    scheduler = Scheduler(
        scheduler_config=config.scheduler_config,
        model_config=config.model_config,
        cache_config=config.cache_config,
        lora_config=config.lora_config,
        speculative_config=config.speculative_config,
        log_stats=False,
    )
    engine = v1_engine.Engine(config, scheduler, QuotingModel(vllm_config=config))
    gc.freeze()
    return engine


def run(engine: Any, prompts: list[bytes]) -> list[list[bytes]]:
    gains: dict[str, list[bytes]] = {}
    for prompt in prompts:
        request_id = engine.add(list(prompt), {"max_tokens": OUTPUT_LENGTH, "temperature": 0.0})
        gains[request_id] = []
    for step in engine.steps():
        for output in step.outputs:
            gains[output.request_id].append(bytes(output.new_token_ids))
    return list(gains.values())
