"""Stands in for vLLM's or SGLang's server, so that a rehearsal can run a client. It answers with one word, repeated."""

from __future__ import annotations

import json
import os
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Iterator

Json = Any
# One token, for any tokenizer of English.
WORD = " the"
# A client needs some time between two pieces of a reply to work out its figures.
PAUSE_S = 0.002
PIECES = 3
DEFAULT_TOKENS = 16


def running_totals(tokens: int) -> list[int]:
    """How many tokens have been sent after each piece. The first piece is one token."""
    return sorted({1, *(max(1, tokens * piece // PIECES) for piece in range(1, PIECES + 1))})


def sglang_events(request: Json) -> Iterator[Json]:
    """Each of SGLang's events repeats the whole text so far."""
    for total in running_totals(request["sampling_params"].get("max_new_tokens", DEFAULT_TOKENS)):
        yield {"text": WORD * total, "meta_info": {"completion_tokens": total}}


def openai_choice(text: str, is_chat: bool, is_last: bool) -> Json:
    choice: Json = {"index": 0, "finish_reason": "length" if is_last else None}
    if is_chat:
        choice["delta"] = choice["message"] = {"role": "assistant", "content": text}
    else:
        choice["text"] = text
    return choice


def openai_events(request: Json) -> Iterator[Json]:
    tokens = request.get("max_completion_tokens") or request.get("max_tokens") or DEFAULT_TOKENS
    usage = {"prompt_tokens": 1, "completion_tokens": tokens, "total_tokens": tokens + 1}
    is_chat = "messages" in request
    if not request.get("stream"):
        yield {"choices": [openai_choice(WORD * tokens, is_chat, is_last=True)], "usage": usage}
        return

    sent = 0
    for total in running_totals(tokens):
        yield {"choices": [openai_choice(WORD * (total - sent), is_chat, is_last=total == tokens)]}
        sent = total
    if (request.get("stream_options") or {}).get("include_usage"):
        yield {"choices": [], "usage": usage}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        """One reply serves the routes for health, for the list of models and for the server's state."""
        self.reply({"data": [{"id": "stand-in"}], "internal_states": [{}]})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/generate":
            self.generate(json.loads(body), sglang_events)
        elif self.path in ("/v1/completions", "/v1/chat/completions"):
            self.generate(json.loads(body), openai_events)
        elif "cache" in self.path:
            self.reply({})
        else:
            self.send_error(404)

    def generate(self, request: Json, make_events: Any) -> None:  # noqa: ANN401
        events = list(make_events(request))
        if not request.get("stream"):
            self.reply(events[-1])
            return
        self.begin("text/event-stream")
        for event in events:
            time.sleep(PAUSE_S)
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")

    def reply(self, value: Json) -> None:
        self.begin("application/json")
        self.wfile.write(json.dumps(value).encode())

    def begin(self, content_type: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Thousands of requests would bury any error."""


class Server(ThreadingHTTPServer):
    # A client may open all of its connections at once.
    request_queue_size = 8192


if __name__ == "__main__":
    Server(("127.0.0.1", int(os.environ["EVALK_PORT"])), Handler).serve_forever()
