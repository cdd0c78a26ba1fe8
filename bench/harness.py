"""What the benchmarks of Anyy alone share: a scratch profile with its gateway, timing, and tables."""

from __future__ import annotations

import argparse
import contextlib
import http.client
import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

from scripted_model import MODEL, Json, ScriptedModel


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--anyy", type=lambda path: Path(path).resolve(), default="target/release/anyy")
    parser.add_argument("--quick", action="store_true", help="smaller inputs, to check that the benchmark runs")
    return parser


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def median_ms(work: Callable[[], object], repeat: int = 9) -> float:
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        work()
        times.append((time.perf_counter() - start) * 1000)
    return median(times)


def figure(value: object) -> str:
    """Numbers to about three digits."""
    if isinstance(value, float):
        return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(figure, row))} |", flush=True)
    print()


class Anyy:
    """The binary in a scratch home, with a cleared environment and a scripted model."""

    def __init__(self, program: Path, root: Path, config: Json) -> None:
        self.program, self.root, self.model = program, root, ScriptedModel()
        self.profile, self.work = root / "home/.anyy", root / "work"
        for directory in (self.work, root / "tmp"):
            directory.mkdir()
        self.env = {"HOME": str(root / "home"), "TMPDIR": str(root / "tmp"), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8",
                    "ANYY_TOOL_RESULTS_DIR": str(root / "results"), "ANYY_DISCOVERY_URLS": ""}
        self.configure(config)

    def configure(self, config: Json) -> None:
        model = {"provider": "openai", "name": MODEL, "base_url": self.model.url, "context_tokens": 200_000}
        write(self.profile / "config.yaml", json.dumps({"model": model, "workspace": str(self.work), **config}))

    def cli(self, *args: str, stdin: str = "", codes: Sequence[int] = (0,)) -> str:
        done = subprocess.run([self.program, *args], cwd=self.work, env=self.env, input=stdin, text=True,
                              capture_output=True, check=False)
        if done.returncode not in codes:
            raise RuntimeError(f"anyy {args} exited with {done.returncode}: {done.stdout[-500:]}{done.stderr[-500:]}")
        return done.stdout

    def presence(self) -> Json:
        """The gateway's address and process id. It is started if need be."""
        self.cli("rpc", "gateway.status")
        return dict(json.loads((self.profile / "gateway.json").read_text()))

    def connect(self) -> Callable[..., Any]:
        """A function that calls RPC methods over one HTTP connection: `rpc("tools.call", name=..., arguments=...)`."""
        connection = http.client.HTTPConnection(self.presence()["address"])
        headers = {"Authorization": f"Bearer {(self.profile / 'gateway.token').read_text()}"}

        def rpc(method: str, /, **params: Any) -> Any:
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            connection.request("POST", "/rpc", json.dumps(request).encode(), headers)
            reply = json.loads(connection.getresponse().read())
            if "error" in reply:
                raise RuntimeError(f"{method}: {reply['error']}")
            return reply["result"]

        return rpc

    @contextlib.contextmanager
    def mcp(self, command: Sequence[str]) -> Iterator[Callable[[str, Json], Json]]:
        """A function that calls the tools of the MCP server that `command` starts."""
        with subprocess.Popen(command, cwd=self.work, env=self.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              text=True) as server:
            ids = count(1)

            def request(method: str, params: Json) -> Json:
                assert server.stdout
                message = {"jsonrpc": "2.0", "id": next(ids), "method": method, "params": params}
                print(json.dumps(message), file=server.stdin, flush=True)
                return dict(next(reply for reply in map(json.loads, server.stdout) if "id" in reply)["result"])

            client = {"name": "bench", "version": "1"}
            request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
            print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=server.stdin, flush=True)
            yield lambda name, arguments: request("tools/call", {"name": name, "arguments": arguments})

    def memory_mib(self, field: str = "VmHWM") -> float:
        """The gateway's peak memory, or with `VmRSS` what it holds now."""
        status = Path(f"/proc/{self.presence()['pid']}/status").read_text()
        return int(status.split(f"\n{field}:")[1].split()[0]) / 1024

    def stop(self) -> None:
        self.cli("gateway", "stop")


@contextlib.contextmanager
def scratch(program: Path, config: Json | None = None) -> Iterator[Anyy]:
    with tempfile.TemporaryDirectory(prefix="anyy-bench-") as root:
        anyy = Anyy(program, Path(root).resolve(), config or {})
        try:
            yield anyy
        finally:
            anyy.stop()
