"""Greedy completions and log-probabilities, through each engine's own offline interface."""

from __future__ import annotations

from typing import Any, Protocol

Tokens = list[int]


class Engine(Protocol):
    def complete(self, prompts: list[Tokens], length: int) -> list[Tokens]: ...

    def gaps(self, prompt: Tokens, completion: Tokens) -> list[float]:
        """How far each token of the completion lies under the engine's best at its place."""


class Vllm:
    def __init__(self, options: dict[str, Any]) -> None:
        import vllm

        self.llm = vllm.LLM(**options)
        self.parameters = vllm.SamplingParams

    def generate(self, prompts: list[Tokens], **options: object) -> list[Any]:
        greedy = self.parameters(temperature=0, ignore_eos=True, **options)
        return list(self.llm.generate(prompt_token_ids=prompts, sampling_params=greedy, use_tqdm=False))

    def complete(self, prompts: list[Tokens], length: int) -> list[Tokens]:
        return [list(output.outputs[0].token_ids) for output in self.generate(prompts, max_tokens=length)]

    def gaps(self, prompt: Tokens, completion: Tokens) -> list[float]:
        [output] = self.generate([prompt + completion], max_tokens=1, prompt_logprobs=1)
        found = []
        for token, candidates in zip(completion, output.prompt_logprobs[-len(completion) :]):
            best = max(candidate.logprob for candidate in candidates.values())
            found.append(best - candidates[token].logprob)
        return found


class Sglang:
    def __init__(self, options: dict[str, Any]) -> None:
        import sglang

        # Without a tokenizer, it returns tokens in place of text.
        self.engine = sglang.Engine(skip_tokenizer_init=True, **options)

    def complete(self, prompts: list[Tokens], length: int) -> list[Tokens]:
        greedy = {"temperature": 0, "ignore_eos": True, "max_new_tokens": length}
        outputs = self.engine.generate(input_ids=prompts, sampling_params=greedy)
        return [list(output["output_ids"][-length:]) for output in outputs]

    def gaps(self, prompt: Tokens, completion: Tokens) -> list[float]:
        output = self.engine.generate(
            input_ids=prompt + completion,
            sampling_params={"temperature": 0, "max_new_tokens": 1},
            return_logprob=True,
            logprob_start_len=len(prompt) - 1,
            top_logprobs_num=1,
        )
        chosen = output["meta_info"]["input_token_logprobs"][-len(completion) :]
        best = output["meta_info"]["input_top_logprobs"][-len(completion) :]
        return [top[0][0] - own[0] for own, top in zip(chosen, best)]
