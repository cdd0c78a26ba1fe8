"""What the conformance suite runs as a client: the `anyy` commands that a user would type.

    conformance_client.py URL

The environment has ANYY (the binary), a scratch HOME, and a BROWSER that agrees to every login.
"""

import atexit
import json
import os
import subprocess
import sys

SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
ANYY = os.environ["ANYY"]


def anyy(*arguments: str) -> "subprocess.CompletedProcess[str]":
    done = subprocess.run([ANYY, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    print("$ anyy", *arguments, "\n", done.stdout, done.stderr, file=sys.stderr)
    done.check_returncode()
    return done


def client_options() -> list[str]:
    if SCENARIO == "auth/basic-cimd":
        return ["--client-id", "https://conformance-test.local/client-metadata.json"]
    if "client_secret" not in CONTEXT:
        return []
    grant = ["--client-credentials"] if SCENARIO.startswith("auth/client-credentials") else []
    return ["--client-id", CONTEXT["client_id"], "--client-secret", CONTEXT["client_secret"], *grant]


def call(tool: str) -> bool:
    """Calls a tool, and takes the default of whatever it asks."""
    arguments = json.dumps({"a": 2, "b": 3} if tool == "add_numbers" else {})
    command = [ANYY, "call", "--json", "--toolsets", "mcp-suite", f"mcp_suite_{tool.replace('-', '_')}", arguments]
    status = None
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or []:
            print(line, file=sys.stderr)
            event = json.loads(line)
            if event["type"] == "approval_requested":
                answer = {"id": event["approval"]["id"], "decision": "answer", "text": "skip"}
                answering.append(subprocess.Popen([ANYY, "rpc", "approvals.decide", json.dumps(answer)]))
            elif event["type"] == "tool_execution_end":
                status = event["status"]
    return status == "success"


# The suite waits for its server's connections to close.
atexit.register(anyy, "gateway", "stop")
answering: list["subprocess.Popen[bytes]"] = []
unasked = ["--approval-policy", "none", "--execution-policy", "direct"]
if "needs a login" in anyy("mcp", "add", "suite", "--url", sys.argv[1], *unasked, *client_options()).stderr:
    anyy("mcp", "login", "suite")
anyy("mcp", "configure", "suite", "--include", "all")
for name in json.loads(anyy("mcp", "list", "--json").stdout)[0]["included"]:
    if not call(name):
        # A call that lacks a scope says to log in again.
        anyy("mcp", "login", "suite")
        if not call(name):
            sys.exit(f"{name} failed")
for answerer in answering:
    answerer.wait()
