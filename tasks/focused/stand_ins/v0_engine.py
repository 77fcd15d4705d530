"""Starts vLLM's V0 engine, as of March to September 2024, without a GPU or a model.

The engine, executor, scheduler, block manager and output processing are the tree's own.
Only `vllm.worker.worker.Worker` is replaced, by the `Worker` here.
"""

from __future__ import annotations

import gc
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from stand_ins.v0_cache import BLOCK_SIZE, PagedCache
from stand_ins.v0_imports import add_module, import_without_gpu
from stand_ins.v0_prompts import FIRST_WORD, VOCABULARY_SIZE
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from transformers import PreTrainedTokenizerFast

END_OF_TEXT = "</s>"


@dataclass(slots=True)
class Query:
    """The tokens of one sequence that the worker computes in one step."""

    sequence_id: int
    table: list[int]
    start: int
    tokens: list[int]

    @property
    def end(self) -> int:
        return self.start + len(self.tokens)


class Worker:
    """Writes each step's tokens to a cache and picks the next ones from what it reads back.

    A sequence's output depends only on its own tokens, so any correct schedule gives the
    same answer. Subclasses add a cost for each token, or the real sampler.
    """

    def __init__(self, blocks: int) -> None:
        self.blocks = blocks
        self.cache = PagedCache(blocks)
        self.computed_tokens = 0

    def skip(self, *args: Any, **kwargs: Any) -> None:
        """Stands for each start-up step that only a GPU needs."""

    init_device = skip
    init_model = skip
    load_model = skip
    initialize_cache = skip
    init_cache_engine = skip
    warm_up_model = skip

    def determine_num_available_blocks(self, **kwargs: Any) -> tuple[int, int]:
        # No workload swaps, so there are no blocks on the host.
        return self.blocks, 0

    profile_num_available_blocks = determine_num_available_blocks

    def execute_model(self, execute_model_req: Any = None, **fields: Any) -> Any:
        # Until May 2024 the executor passes the request's fields one by one.
        request = execute_model_req or SimpleNamespace(**fields)
        self.cache.copy(request.blocks_to_copy)
        groups = request.seq_group_metadata_list
        if not groups:
            return []

        batch = [queries_of(group) for group in groups]
        self.store([query for queries in batch for query in queries])
        output = self.sample(groups, batch)
        # The list of outputs came with speculative decoding and its lookahead slots.
        if hasattr(request, "num_lookahead_slots"):
            return [output]
        return output

    def store(self, queries: list[Query]) -> None:
        """Writes a whole batch before any of it is read, as an attention layer does."""
        for query, keys in zip(queries, self.keys_of(queries), strict=True):
            self.cache.write(query.table, query.start, keys)
            self.computed_tokens += len(keys)

    def keys_of(self, queries: list[Query]) -> list[list[int]]:
        return [query.tokens for query in queries]

    def sample(self, groups: list[Any], batch: list[list[Query]]) -> Any:
        """Returns the step's `SamplerOutput`."""
        from vllm import sequence
        from vllm.model_executor.layers import sampler

        # The sampler's module has these classes under every name and home that they had.
        group_output = getattr(sampler, "CompletionSequenceGroupOutput", None)
        if group_output is None:
            group_output = sampler.SequenceGroupOutput

        outputs = []
        for group, queries in zip(groups, batch, strict=True):
            samples = []
            for query in queries:
                context = self.cache.read(query.table, query.end)
                for branch in range(samples_wanted(group)):
                    token = FIRST_WORD + (context + branch) % (VOCABULARY_SIZE - FIRST_WORD)
                    logprobs = {token: sequence.Logprob(0.0)}
                    samples.append(sequence.SequenceOutput(query.sequence_id, token, logprobs))
            outputs.append(group_output(samples, None))
        return sampler.SamplerOutput(outputs)


def queries_of(group: Any) -> list[Query]:
    """Finds what to compute for a scheduled request, by the real model runner's rules."""
    if not group.is_prompt:
        return [
            Query(
                sequence_id,
                group.block_tables[sequence_id],
                data.get_len() - 1,
                [data.get_last_token_id()],
            )
            for sequence_id, data in group.seq_data.items()
        ]

    [(sequence_id, data)] = group.seq_data.items()
    start = 0
    end = data.get_len()
    if hasattr(group, "token_chunk_size"):
        start = data.get_num_computed_tokens()
        end = min(end, start + group.token_chunk_size)
    if group.computed_block_nums:
        start = len(group.computed_block_nums) * BLOCK_SIZE
    tokens = data.get_token_ids()[start:end]
    return [Query(sequence_id, group.block_tables[sequence_id], start, tokens)]


def samples_wanted(group: Any) -> int:
    """Counts the tokens to draw for each sequence. More than one makes the engine fork it."""
    if not group.is_prompt:
        return 1
    if getattr(group, "do_sample", True):
        return group.sampling_params.best_of
    return 0


def start_engine(worker: Worker, max_model_len: int, **options: Any) -> Any:
    """Returns a `vllm.LLM` that runs on `worker`. `options` are engine arguments."""
    vllm = import_without_gpu()
    add_module("vllm.worker.worker", Worker=lambda *args, **kwargs: worker)
    with tempfile.TemporaryDirectory() as folder:
        write_model(Path(folder), max_model_len)
        llm = vllm.LLM(
            folder,
            device="cuda",
            dtype="float16",
            enforce_eager=True,
            block_size=BLOCK_SIZE,
            max_model_len=max_model_len,
            swap_space=0,
            **options,
        )
    # Otherwise a full collection now and then walks everything that was imported.
    gc.collect()
    gc.freeze()
    return llm


def generate(llm: Any, prompts: list[Any], params: Any) -> list[Any]:
    """Runs arrays of token ids to completion, and returns their `RequestOutput`s."""
    return llm.generate(
        prompt_token_ids=[prompt.tolist() for prompt in prompts],
        sampling_params=params,
        use_tqdm=False,
    )


def sampling(max_tokens: int, **options: Any) -> Any:
    """Returns `SamplingParams` for exactly `max_tokens` tokens."""
    from vllm import SamplingParams

    return SamplingParams(max_tokens=max_tokens, ignore_eos=True, **options)


def tokens_of(output: Any) -> list[list[int]]:
    """Returns a request's completions, sorted because their order is arbitrary in a tie."""
    return sorted(list(completion.token_ids) for completion in output.outputs)


def write_model(folder: Path, max_model_len: int) -> None:
    """Writes a model's configuration and a tokenizer of made-up words. It has no weights."""
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "vocab_size": VOCABULARY_SIZE,
        "max_position_embeddings": max_model_len,
        "eos_token_id": 0,
    }
    (folder / "config.json").write_text(json.dumps(config))

    words = {f"w{token}": token for token in range(FIRST_WORD, VOCABULARY_SIZE)}
    words[END_OF_TEXT] = 0
    tokenizer = Tokenizer(WordLevel(words, unk_token=END_OF_TEXT))
    wrapped = PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=END_OF_TEXT)
    wrapped.save_pretrained(folder)
