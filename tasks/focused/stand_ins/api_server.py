"""vLLM's own OpenAI request handlers, over an engine client that has no engine."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

from stand_ins.api_model import load_model_config, load_tokenizer
from vllm.entrypoints.openai.serving_chat import OpenAIServingChat
from vllm.entrypoints.openai.serving_completion import OpenAIServingCompletion
from vllm.entrypoints.openai.serving_models import BaseModelPath, OpenAIServingModels
from vllm.outputs import CompletionOutput, RequestOutput

# Given a prompt's token ids and the sampling parameters, yields each step's text and whether it is the last.
Reply = Callable[[list[int], Any], Iterable[tuple[str, bool]]]


class StandInEngineClient:
    """The part of `EngineClient` that the handlers use. Each step gives one token, whose text `reply` chooses."""

    errored = False
    is_running = True
    is_stopped = False

    def __init__(self, model_config: Any, tokenizer: Any, reply: Reply) -> None:
        self.model_config = model_config
        self.tokenizer = tokenizer
        self.reply = reply

    async def get_model_config(self) -> Any:
        return self.model_config

    async def get_tokenizer(self, lora_request: Any = None) -> Any:
        return self.tokenizer

    async def is_tracing_enabled(self) -> bool:
        return False

    async def abort(self, request_id: str) -> None:
        """Does nothing, since a request does no work unless it is read."""

    async def generate(self, prompt: Any, sampling_params: Any, request_id: str, **options: Any) -> AsyncIterator[Any]:
        prompt_ids = prompt["prompt_token_ids"]
        for text, is_last in self.reply(prompt_ids, sampling_params):
            # A real client waits for the engine here, which lets the other requests run.
            await asyncio.sleep(0)
            output = CompletionOutput(
                index=0,
                text=text,
                token_ids=[0],
                cumulative_logprob=None,
                logprobs=None,
                finish_reason="length" if is_last else None,
            )
            yield RequestOutput(
                request_id=request_id,
                prompt=None,
                prompt_token_ids=prompt_ids,
                prompt_logprobs=None,
                outputs=[output],
                finished=is_last,
            )


def build_handlers(folder: str, model_name: str, reply: Reply, **engine_arguments: Any) -> tuple[Any, Any]:
    """Returns the handlers of `/v1/completions` and `/v1/chat/completions` for the model in `folder`."""
    model_config = load_model_config(folder, **engine_arguments)
    client = StandInEngineClient(model_config, load_tokenizer(folder), reply)
    models = OpenAIServingModels(client, model_config, [BaseModelPath(name=model_name, model_path=folder)])
    completions = OpenAIServingCompletion(client, model_config, models, request_logger=None)
    chat = OpenAIServingChat(
        client,
        model_config,
        models,
        "assistant",
        request_logger=None,
        chat_template=None,
        chat_template_content_format="auto",
    )
    return completions, chat
