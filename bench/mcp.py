"""What Anyy adds to a warm MCP call, and what a large catalogue adds to the prompt."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import arguments, median_ms, scratch, table
from scripted_model import Json

# Answers at once, so that all the time beyond a direct call is Anyy's.
SERVER = """
import json, sys
schema = {"type": "object", "properties": {"text": {"type": "string", "description": "What to work on"}}}
tools = [{"name": f"echo_{n}", "description": f"Repeats the text that it is given, as tool {n} of this server.",
          "inputSchema": schema, "annotations": {"readOnlyHint": True}} for n in range(int(sys.argv[1]))]
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "echo", "version": "1"}},
    "tools/list": {"tools": tools},
    "tools/call": {"content": [{"type": "text", "text": "hello"}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": results[request["method"]]}), flush=True)
"""
TEXT = {"text": "hello"}


def echo(call: Callable[[str, Json], Json]) -> None:
    result = call("echo_0", TEXT)
    assert result["content"][0]["text"] == "hello", result


def measure(program: Path, tools: int, repeat: int) -> list[object]:
    server = [sys.executable, "-c", SERVER, str(tools)]
    entry = {"command": server[0], "args": server[1:], "include": [f"echo_{n}" for n in range(tools)]}
    with scratch(program, {"mcp": {"servers": {"s": entry}}}) as anyy:
        rpc = anyy.connect()
        rpc("mcp.status", connect=True)
        session = rpc("sessions.create", origin="call")["id"]

        def through_client() -> None:
            end = rpc("tools.call", session_id=session, toolsets="mcp-s", name="mcp_s_echo_0", arguments=TEXT)
            assert end["text"] == "hello", end

        def prompt_bytes(toolsets: str) -> int:
            rpc("turn.run", text="hi", toolsets=toolsets)
            return len(anyy.model.log[-1].body)

        with anyy.mcp(server) as direct, anyy.mcp([str(program), "mcp", "serve", "--proxy", "s"]) as served:
            alone, proxy = (median_ms(partial(echo, call), repeat) for call in (direct, served))
            client = median_ms(through_client, repeat)
        return [tools, alone, client - alone, proxy - alone, prompt_bytes("clarify,mcp-s") - prompt_bytes("clarify")]


def main() -> None:
    options = arguments(__doc__).parse_args()
    sizes, repeat = ((10, 500), 50) if options.quick else ((10, 500, 5000), 1000)
    header = ["Selected tools", "Direct call, ms", "The client adds, ms", "`mcp serve` and the client add, ms",
              "Added to the prompt, bytes"]
    table(header, (measure(options.anyy, tools, repeat) for tools in sizes))


if __name__ == "__main__":
    main()
