"""A model's folder without weights, and vLLM's own configuration and tokenizer for it."""

from __future__ import annotations

import atexit
import itertools
import json
import shutil
import string
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tokenizers
import transformers
from vllm import EngineArgs, ModelRegistry
from vllm.transformers_utils.tokenizer import get_tokenizer

END_OF_TEXT = "<|end|>"
ADDED_TOKENS = ["<think>", "</think>"]
# A byte-level tokenizer spells a space with this letter.
SPACE = "\u0120"
CHAT_TEMPLATE = "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}assistant:"


def write_model(vocabulary_size: int, generation_config: dict[str, Any] | None = None) -> str:
    """Writes a small Llama's files to a folder that lasts as long as the process, and returns its path."""
    folder = tempfile.mkdtemp(prefix="model-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)

    tokenizer = build_tokenizer(vocabulary_size)
    tokenizer.save_pretrained(folder)
    config = transformers.LlamaConfig(
        architectures=["LlamaForCausalLM"],
        vocab_size=vocabulary_size,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=1,
        num_attention_heads=1,
        max_position_embeddings=4096,
        eos_token_id=tokenizer.eos_token_id,
    )
    config.save_pretrained(folder)
    if generation_config is not None:
        Path(folder, "generation_config.json").write_text(json.dumps(generation_config))
    return folder


def load_tokenizer(folder: str) -> Any:
    """Loads the tokenizer as the server does, with its vocabulary cached."""
    return get_tokenizer(folder)


def load_model_config(folder: str, **engine_arguments: Any) -> Any:
    """Builds the `ModelConfig` that the server would build from these arguments."""
    from vllm.model_executor.models.llama import LlamaForCausalLM

    # vLLM inspects a class that it knows only by name in a second process, which would import everything again.
    ModelRegistry.register_model("LlamaForCausalLM", LlamaForCausalLM)
    return EngineArgs(model=folder, dtype="float32", **engine_arguments).create_model_config()


def build_tokenizer(vocabulary_size: int) -> Any:
    """Builds a byte-level BPE tokenizer whose tokens are the bytes and then the shortest words."""
    single_bytes = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    word_count = vocabulary_size - len(single_bytes) - len([END_OF_TEXT, *ADDED_TOKENS])
    words = list(itertools.islice(shortest_words(), word_count))
    vocabulary = {token: token_id for token_id, token in enumerate(single_bytes + words)}
    merges = [(word[:-1], word[-1]) for word in words]

    backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        eos_token=END_OF_TEXT,
        chat_template=CHAT_TEMPLATE,
    )
    tokenizer.add_tokens(ADDED_TOKENS)
    return tokenizer


def shortest_words() -> Iterator[str]:
    """Yields every word of two characters or more, shortest first. A word may begin with a space."""
    for length in itertools.count(1):
        for first in SPACE + string.ascii_lowercase:
            for rest in itertools.product(string.ascii_lowercase, repeat=length):
                yield first + "".join(rest)
