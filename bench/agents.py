"""How to configure and start each agent. Defaults stay, except the model's address and calls to outside hosts."""

from __future__ import annotations

import contextlib
import json
import socket
import time
from dataclasses import dataclass
from pathlib import Path

from harness import write
from scripted_model import MODEL, Call, call

KEY = "dummy-key"
PORT = 18789  # For resident gateways; the namespace is ours, so it is free.


@dataclass
class Agent:
    program: str
    home: Path
    work: Path

    def configure(self, url: str, defaults: bool) -> None:
        """Write the config. Unless `defaults`, lift limits that would stop a long unattended run."""
        raise NotImplementedError

    def one_shot(self, prompt: str, resume: bool) -> list[str]:
        raise NotImplementedError

    def daemon(self) -> list[str]:
        raise NotImplementedError

    def shell(self, command: str) -> Call:
        raise NotImplementedError

    def read(self, name: str) -> Call:
        return self.shell(f"cat {name}")

    def ready(self) -> bool:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", PORT), 1) as s:
            s.sendall(b"GET %s HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n" % self.ready_path)
            return b" 200" in s.recv(16)
        return False

    ready_path = b"/readyz"


class Anyy(Agent):
    def configure(self, url: str, defaults: bool) -> None:
        write(self.home / ".anyy/config.yaml", json.dumps({
            "model": {"provider": "openai", "name": MODEL, "base_url": url, "api_key_env": "DUMMY_KEY",
                      "context_tokens": 200_000},
            **({} if defaults else {"limits": {"steps_per_turn": 500}}),
        }))

    def one_shot(self, prompt: str, resume: bool) -> list[str]:
        return ["run", *(["--continue"] if resume else []), prompt]

    def daemon(self) -> list[str]:
        return ["gateway", "run", "--listen", f"127.0.0.1:{PORT}"]

    def shell(self, command: str) -> Call:
        return call("bash", command=command)

    def read(self, name: str) -> Call:
        return call("read_file", path=name)


class Codex(Agent):
    def configure(self, url: str, defaults: bool) -> None:
        write(self.home / ".codex/config.toml", f"""
model = "{MODEL}"
model_provider = "local"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.local = {{ name = "local", base_url = "{url}", env_key = "DUMMY_KEY", wire_api = "responses" }}
""")

    def one_shot(self, prompt: str, resume: bool) -> list[str]:
        return ["exec", *(["resume", "--last"] if resume else []), prompt]

    def daemon(self) -> list[str]:
        return ["app-server", "--listen", f"ws://127.0.0.1:{PORT}"]

    def shell(self, command: str) -> Call:
        return call("exec_command", cmd=command)


class Hermes(Agent):
    def configure(self, url: str, defaults: bool) -> None:
        write(self.home / ".hermes/config.yaml", json.dumps({
            "model": {"provider": "custom", "default": MODEL, "base_url": url, "api_key": KEY},
            "model_catalog": {"enabled": False},
            # An explicit scanner path stops it from downloading one.
            "security": {"allow_lazy_installs": False, "tirith_path": str(self.home / "no-tirith")},
            **({} if defaults else {"agent": {"max_turns": 500}}),
        }))

    def one_shot(self, prompt: str, resume: bool) -> list[str]:
        return ["chat", "-Q", *(["--continue"] if resume else []), "-q", prompt]

    def daemon(self) -> list[str]:
        return ["gateway", "run"]

    def ready(self) -> bool:
        state = self.home / ".hermes/gateway_state.json"
        return state.exists() and '"running"' in state.read_text()

    def shell(self, command: str) -> Call:
        return call("terminal", command=command)

    def read(self, name: str) -> Call:
        return call("read_file", path=name)


class OpenClaw(Agent):
    def configure(self, url: str, defaults: bool) -> None:
        provider = {"baseUrl": url, "apiKey": KEY, "api": "openai-completions",
                    "models": [{"id": MODEL, "name": MODEL, "contextWindow": 200_000}]}
        write(self.home / ".openclaw/openclaw.json", json.dumps({
            "models": {"providers": {"local": provider}, "catalogRefresh": {"enabled": False}},
            "agents": {"defaults": {"model": {"primary": f"local/{MODEL}"}, "workspace": str(self.work)}},
            "gateway": {"mode": "local", "port": PORT, "auth": {"mode": "token", "token": KEY}},
            "update": {"checkOnStart": False},
            "discovery": {"mdns": {"mode": "off"}},
        }))

    def one_shot(self, prompt: str, resume: bool) -> list[str]:
        if not resume:
            self.conversation = f"c{time.monotonic_ns()}"
        return ["agent", "--local", "--session-id", self.conversation, "-m", prompt]

    def daemon(self) -> list[str]:
        return ["gateway", "run"]

    def shell(self, command: str) -> Call:
        return call("exec", command=command)

    def read(self, name: str) -> Call:
        return call("read", path=name)


class ZeroClaw(Agent):
    ready_path = b"/health"

    def configure(self, url: str, defaults: bool) -> None:
        risk = "" if defaults else 'level = "full", allowed_commands = ["*"], auto_approve = ["*"]'
        limits = "" if defaults else "max_tool_iterations = 500, max_actions_per_hour = 99999, parallel_tools = true"
        write(self.home / ".zeroclaw/config.toml", f"""
schema_version = 3
providers.models.custom.local = {{ model = "{MODEL}", uri = "{url}", api_key = "{KEY}", native_tools = true }}
risk_profiles.default = {{ {risk} }}
runtime_profiles.default = {{ {limits} }}
gateway.port = {PORT}
[agents.default]
model_provider = "custom.local"
risk_profile = "default"
runtime_profile = "default"
workspace.path = "{self.work}"
""")

    def one_shot(self, prompt: str, resume: bool) -> list[str]:
        state = self.home / "conversation.json"
        if not resume:
            state.unlink(missing_ok=True)
        return ["agent", "-a", "default", "--session-state-file", str(state), "-m", prompt]

    def daemon(self) -> list[str]:
        return ["daemon"]

    def shell(self, command: str) -> Call:
        return call("shell", command=command)

    def read(self, name: str) -> Call:
        return call("file_read", path=name)


AGENTS: dict[str, type[Agent]] = {
    "anyy": Anyy, "codex": Codex, "hermes": Hermes, "openclaw": OpenClaw, "zeroclaw": ZeroClaw,
}
