"""Usage: score.py FILE. Has the parent's server score the replies in a JSON file, and prints a score for each.

Where it can, the parent reads a reply in one prefill, and says how far each token lies under its own best. Otherwise it
answers the request itself, and the texts are compared. `analysis/served/scores.rs` decides what the scores mean.
"""

from __future__ import annotations

import json
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from typing import Any, NamedTuple

Json = Any

# With any of these, the engine's choice is not simply the likeliest token.
GRAMMAR_KEYS = re.compile(r"guided_.*|structured_outputs|response_format|json_schema|regex|ebnf")
BIAS_KEYS = re.compile(r".*_penalty|logit_bias|min_(new_)?tokens")
# A special token, or a part of a character, leaves no trace of itself in a reply's text.
SPECIAL = re.compile(r"<[|\uff5c].*[|\uff5c]>|</?s>|<unk>|<pad>")
INVISIBLE = re.compile(rf"|{SPECIAL.pattern}|.*\ufffd.*", re.DOTALL)
# How often one reply's tokens are mended, and how much likelier than the tokenizer's choice the parent's must be.
MOST_MENDINGS = 64
CLEAR_GAP = 0.25
# Roughly a token, for a text that is compared without a tokenizer.
WORD = re.compile(r"\s*[A-Za-z]+|\s*\S|\s+")
# How often the parent takes up one reply again after a difference.
MOST_RESTARTS = 8
# Two honest texts of as many tokens can differ this much in words.
LEAST_SHARE_OF_WORDS = 0.75
# The parent's replies are asked for this many at a time.
WORKERS = 8


class RefusedError(Exception):
    """The server does not offer something, or not for this text."""


class Position(NamedTuple):
    """One token of a text that the parent has read, beside the token that it would have chosen."""

    text: str
    logprob: float
    best_text: str
    best_logprob: float


def post(route: str, body: Json) -> Json:
    server = HTTPConnection("localhost", int(os.environ["EVALK_PORT"]))
    # A server that is gone ends this program, since no reply is to blame for that.
    server.connect()
    try:
        server.request("POST", route, json.dumps(body), {"Content-Type": "application/json"})
        response = server.getresponse()
        text = response.read().decode(errors="replace")
    except (HTTPException, OSError) as error:
        raise RefusedError(repr(error)) from error
    finally:
        server.close()
    if response.status != 200:
        raise RefusedError(f"{route} answers {response.status}: {text[:200]}")
    return json.loads(text)


class OpenAi:
    """A request in OpenAI's form, to vLLM or any other server that takes it."""

    def __init__(self, route: str, body: Json) -> None:
        self.route = route
        self.body = body
        self.options = body
        self.prompt = body.get("prompt")

    def tokenize(self, text: str) -> list[int]:
        return list(post("/tokenize", {"model": self.body.get("model"), "prompt": text})["tokens"])

    def read(self, tokens: list[int], start: int) -> tuple[list[Position], str]:
        """The positions from `start` on, and the text of the token that the parent would write next."""
        options = {"max_tokens": 1, "temperature": 0, "echo": True, "logprobs": 1, "skip_special_tokens": False}
        reply = post(self.route, {"model": self.body.get("model"), "prompt": tokens, **options})
        found = reply["choices"][0]["logprobs"]
        positions = []
        for index in range(start, len(tokens)):
            best_text, best_logprob = max(found["top_logprobs"][index].items(), key=lambda item: item[1])
            positions.append(Position(found["tokens"][index], found["token_logprobs"][index], best_text, best_logprob))
        next_text = "".join(found["tokens"][len(tokens) :])
        has_ended = reply["choices"][0].get("finish_reason") == "stop"
        return positions, "" if has_ended and not SPECIAL.fullmatch(next_text) else next_text

    def answer(self, begun: str) -> tuple[str, int | None]:
        """How the parent goes on from a reply that has begun so, and its count of the tokens."""
        body = {**options_for(self.body, begun), "stream": False}
        body.pop("stream_options", None)
        if begun and "messages" in body:
            body["messages"] = [*body["messages"], {"role": "assistant", "content": begun}]
            body.update(continue_final_message=True, add_generation_prompt=False)
        elif begun:
            body["prompt"] = self.prompt + begun
        reply = post(self.route, body)
        choice = reply["choices"][0]
        message = choice.get("message") or {}
        parts = [choice.get("text"), message.get("reasoning_content"), message.get("content")]
        return "".join(filter(None, parts)), (reply.get("usage") or {}).get("completion_tokens")


class Sglang:
    """A request in SGLang's own form."""

    def __init__(self, route: str, body: Json) -> None:
        self.route = route
        self.body = body
        self.options = body["sampling_params"]
        self.prompt = body.get("text") or body.get("input_ids")

    def prefill(self, start: int, **prompt: Json) -> Json:
        options = {"return_logprob": True, "return_text_in_logprobs": True, "top_logprobs_num": 1}
        request = {"sampling_params": {"max_new_tokens": 1, "temperature": 0}, "lora_path": self.body.get("lora_path")}
        return post(self.route, {**prompt, **request, **options, "logprob_start_len": start})

    def tokenize(self, text: str) -> list[int]:
        """These releases have no route for it, but list the tokens of any text that they read."""
        return [token for _, token, _ in self.prefill(0, text=text)["meta_info"]["input_token_logprobs"]]

    def read(self, tokens: list[int], start: int) -> tuple[list[Position], str]:
        # The first position that it lists has no log-probability.
        found = self.prefill(start - 1, input_ids=tokens)["meta_info"]
        positions = []
        for index in range(start - len(tokens), 0):
            logprob, _, text = found["input_token_logprobs"][index]
            best_logprob, _, best_text = found["input_top_logprobs"][index][0]
            positions.append(Position(text, logprob, best_text, best_logprob))
        _, _, next_text = found["output_top_logprobs"][0][0]
        return positions, next_text

    def answer(self, begun: str) -> tuple[str, int | None]:
        body = {**self.body, "sampling_params": options_for(self.options, begun), "stream": False}
        if begun:
            body["text"] = self.prompt + begun
        reply = post(self.route, body)
        return reply["text"], reply.get("meta_info", {}).get("completion_tokens")


# What a server may raise or return when it lacks a feature.
NOT_OFFERED = (RefusedError, LookupError, TypeError, ValueError, AttributeError)


def options_for(options: Json, begun: str) -> Json:
    """A grammar would start from its beginning again, so a reply that has begun goes on without it."""
    return {key: value for key, value in options.items() if not (begun and GRAMMAR_KEYS.fullmatch(key))}


def is_steered(options: Json) -> bool:
    for key, value in options.items():
        is_neutral = not value or (key == "repetition_penalty" and value == 1)
        if not is_neutral and (GRAMMAR_KEYS.fullmatch(key) or BIAS_KEYS.fullmatch(key)):
            return True
    return False


def tokens_of(request: OpenAi | Sglang, text: str) -> tuple[list[int], list[int]]:
    """The tokens of the prompt, and those of a reply to it."""
    if not isinstance(request.prompt, str):
        return request.prompt, tokens_alone(request, text)
    prompt = request.tokenize(request.prompt)
    whole = request.tokenize(request.prompt + text)
    if whole[: len(prompt)] == prompt:
        return prompt, whole[len(prompt) :]
    # The reply goes on with the prompt's last word, and the tokenizer has joined them.
    return prompt, tokens_alone(request, text)


def tokens_alone(request: OpenAi | Sglang, text: str) -> list[int]:
    """Without the special tokens that begin every text."""
    if not text:
        return []
    special = 0
    for one, other in zip(request.tokenize("a"), request.tokenize("the")):
        special += one == other
    return request.tokenize(text)[special:]


def gaps(positions: list[Position]) -> list[float]:
    """The text does not say how the arm split it into tokens. So a token has no gap if the parent's best fits too."""
    found = []
    rest = "".join(position.text for position in positions)
    # How much of the rest is explained by a longer token that the parent chose earlier.
    explained = 0
    for position in positions:
        if explained <= 0 and rest.startswith(position.best_text):
            explained = len(position.best_text)
        fits = explained > 0 or INVISIBLE.fullmatch(position.best_text)
        found.append(0.0 if fits else round(position.best_logprob - position.logprob, 4))
        rest = rest[len(position.text) :]
        explained -= len(position.text)
    return found


def visible_text(positions: list[Position]) -> str:
    return "".join(position.text for position in positions if not SPECIAL.fullmatch(position.text))


def mend(request: OpenAi | Sglang, reply: list[int], positions: list[Position], next_text: str) -> list[int] | None:
    """Other tokens for the same text, if at some place the parent would clearly have written it with those."""
    for place, position in enumerate(positions):
        if position.best_logprob - position.logprob <= CLEAR_GAP:
            continue
        best = position.best_text
        if SPECIAL.fullmatch(best):
            return reply[:place] + tokens_alone(request, best) + reply[place:]
        rest = visible_text(positions[place:])
        if best and rest.startswith(best) and "\ufffd" not in rest:
            split = tokens_alone(request, best) + tokens_alone(request, rest[len(best) :])
            if split != reply[place:]:
                return reply[:place] + split

    if len(reply) < tokens_due(request.options) and SPECIAL.fullmatch(next_text):
        return reply + tokens_alone(request, next_text)
    return None


def tokens_due(options: Json) -> int:
    """0 if the reply may end by itself."""
    most = options.get("max_tokens") or options.get("max_new_tokens")
    return most if most and options.get("ignore_eos") else 0


def score_by_gaps(request: OpenAi | Sglang, text: str) -> Json:
    """A text lacks its special tokens, and a model does not always split words as its tokenizer does.

    The arm went on from its own tokens, so the parent would disown the rest if it read other ones.
    """
    prompt, reply = tokens_of(request, text)
    positions, next_text = request.read(prompt + reply, len(prompt))
    tokens = None
    for _ in range(MOST_MENDINGS):
        mended = mend(request, reply, positions, next_text)
        reading = request.read(prompt + mended, len(prompt)) if mended else None
        # Some tokenizers put a space before a piece of text, and cannot be used for this.
        if not mended or not reading or visible_text(reading[0]) != visible_text(positions):
            tokens = len(reply)
            break
        reply = mended
        positions, next_text = reading

    goes_on = not INVISIBLE.fullmatch(next_text)
    return {"method": "gaps", "losses": gaps(positions), "tokens": tokens, "goes_on": goes_on}


def differences(request: OpenAi | Sglang, words: list[str], parents: str) -> list[float]:
    """1 for each word that the parent would not have written. After each, the parent goes on from the arm's text."""
    found: list[float] = []
    for word in words:
        if parents.startswith(word):
            parents = parents[len(word) :]
            found.append(0.0)
            continue
        found.append(1.0)
        if sum(found) > MOST_RESTARTS:
            # The rest is taken to be like what followed the first difference.
            rate = sum(found) / (len(found) - found.index(1.0))
            return found + [rate] * (len(words) - len(found))
        try:
            parents, _ = request.answer("".join(words[: len(found)]))
        except NOT_OFFERED:
            parents = ""
    return found


def count_tokens(request: OpenAi | Sglang, text: str) -> int | None:
    try:
        return len(tokens_of(request, text)[1])
    except NOT_OFFERED:
        return None


def score_by_texts(request: OpenAi | Sglang, text: str) -> Json:
    words = WORD.findall(text)
    try:
        parents, parents_tokens = request.answer("")
    except NOT_OFFERED as error:
        print(f"the parent does not answer a request: {error!r}", file=sys.stderr)
        return {"method": "texts", "losses": [1.0] * len(words), "tokens": None, "goes_on": False}

    share = len(words) / max(1, len(WORD.findall(parents)))
    is_beginning = parents.startswith(text)
    tokens = count_tokens(request, text)
    if tokens is None and (is_beginning or share < LEAST_SHARE_OF_WORDS):
        whole = parents_tokens or len(WORD.findall(parents))
        tokens = whole if text == parents else round(whole * share)
    goes_on = is_beginning and text != parents
    return {"method": "texts", "losses": differences(request, words, parents), "tokens": tokens, "goes_on": goes_on}


def request_of(reply: Json) -> OpenAi | Sglang:
    form = Sglang if "sampling_params" in reply["body"] else OpenAi
    return form(reply["route"], reply["body"])


def try_gaps(reply: Json) -> Json:
    request = request_of(reply)
    if not reply["is_greedy"] or request.prompt is None or is_steered(request.options):
        return None
    try:
        return score_by_gaps(request, reply["text"])
    except NOT_OFFERED as error:
        print(f"the parent gives no log-probabilities for a reply: {error!r}", file=sys.stderr)
        return None


def score_otherwise(reply: Json) -> Json:
    request = request_of(reply)
    if reply["is_greedy"]:
        return score_by_texts(request, reply["text"])
    return {"method": "texts", "losses": [], "tokens": count_tokens(request, reply["text"]), "goes_on": False}


def main(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        work = json.load(file)
    replies = work["replies"]

    # One at a time, since the log-probabilities of a long prompt take much of a GPU's memory.
    scores = [try_gaps(reply) if work["asks_for_gaps"] else None for reply in replies]
    left = [index for index, score in enumerate(scores) if score is None]
    with ThreadPoolExecutor(WORKERS) as pool:
        for index, score in zip(left, pool.map(score_otherwise, [replies[index] for index in left])):
            scores[index] = score
    json.dump(scores, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1])
