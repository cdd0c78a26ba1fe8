"""A model server that plays a fixed script of tool calls, with zero think time.

It speaks OpenAI Chat Completions (streaming or not) and the streaming Responses API, and logs
when each request arrived and when each reply left. The gap between a reply and the next request
is what the agent runtime spent on that step, so any agent can be measured from the outside.
"""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
MODEL = "scripted"
FINAL_TEXT = "SCRIPT-FINISHED"


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str  # Raw text, so that a script can send malformed JSON.


def call(tool: str, /, **arguments: Any) -> Call:
    return Call(tool, json.dumps(arguments))


@dataclass
class Exchange:
    path: str
    body: bytes
    scripted: bool  # False for side requests that offer no tools (titles, summaries).
    arrived: float  # time.monotonic() once the whole body was read.
    replied: float = 0.0  # time.monotonic() just before the reply was written.
    sample: float = 0.0  # Value of the server's probe on arrival.


def sse(events: list[Json]) -> bytes:
    return "".join(
        (f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events
    ).encode()


def chat_reply(tag: str, calls: list[Call], stream: bool, tokens: int) -> bytes:
    message: Json = {"role": "assistant", "content": None if calls else FINAL_TEXT}
    if calls:
        message["tool_calls"] = [
            {"index": i, "id": f"call{tag}n{i}", "type": "function",
             "function": {"name": c.name, "arguments": c.arguments}}
            for i, c in enumerate(calls)
        ]
    finish = "tool_calls" if calls else "stop"
    head: Json = {"id": f"chatcmpl-{tag}", "created": int(time.time()), "model": MODEL}
    usage = {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10}
    if not stream:
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return json.dumps({**head, "object": "chat.completion", "choices": [choice], "usage": usage}).encode()
    head["object"] = "chat.completion.chunk"
    return sse([
        {**head, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage},
    ]) + b"data: [DONE]\n\n"


def responses_reply(tag: str, calls: list[Call]) -> bytes:
    items: list[Json] = [
        {"type": "function_call", "id": f"fc_{tag}n{i}", "call_id": f"call{tag}n{i}",
         "name": c.name, "arguments": c.arguments, "status": "completed"}
        for i, c in enumerate(calls)
    ] or [{"type": "message", "id": f"msg_{tag}", "role": "assistant", "status": "completed",
           "content": [{"type": "output_text", "text": FINAL_TEXT, "annotations": []}]}]
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    return sse([
        {"type": "response.created", "response": {"id": f"resp_{tag}"}},
        *({"type": "response.output_item.done", "output_index": i, "item": item} for i, item in enumerate(items)),
        {"type": "response.completed",
         "response": {"id": f"resp_{tag}", "status": "completed", "output": items, "usage": usage}},
    ])


class ScriptedModel(ThreadingHTTPServer):
    """Answers each request that offers tools with the next step, then with FINAL_TEXT."""

    request_queue_size = 1024

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.probe: Callable[[], float] = lambda: 0.0
        self.respond: Callable[[Json], list[Call]] | None = None  # Takes the script's place, for many sessions.
        self.counts_tokens = False  # Otherwise every prompt is reported as tiny, so that no agent compacts.
        self.play([])
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def play(self, steps: list[list[Call]]) -> None:
        self.steps = iter(steps)
        self.log: list[Exchange] = []

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Agents get killed on purpose, so dropped connections are expected."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ScriptedModel

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def send(self, payload: bytes, kind: str = "application/json", status: str = "200 OK") -> None:
        head = f"HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {len(payload)}\r\n\r\n"
        self.wfile.write(head.encode() + payload)

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        parts = []
        while size := int(self.rfile.readline(), 16):
            parts.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(parts)

    def do_GET(self) -> None:
        if self.path != "/v1/models":
            return self.send(b"{}", status="404 Not Found")
        model = {"id": MODEL, "object": "model", "context_length": 200_000}
        self.send(json.dumps({"object": "list", "data": [model]}).encode())

    def do_POST(self) -> None:
        body = self.read_body()
        arrived = time.monotonic()
        if self.path not in ("/v1/chat/completions", "/v1/responses"):
            return self.send(b"{}", status="404 Not Found")
        request = json.loads(body)
        exchange = Exchange(self.path, body, bool(request.get("tools")), arrived, sample=self.server.probe())
        self.server.log.append(exchange)
        respond = self.server.respond or (lambda _: next(self.server.steps, []))
        calls = respond(request) if exchange.scripted else []
        tag, stream = f"{time.monotonic_ns():x}", bool(request.get("stream"))
        tokens = len(body) // 4 if self.server.counts_tokens else 100
        is_chat = self.path == "/v1/chat/completions"
        payload = chat_reply(tag, calls, stream, tokens) if is_chat else responses_reply(tag, calls)
        exchange.replied = time.monotonic()
        self.send(payload, "text/event-stream" if stream else "application/json")
