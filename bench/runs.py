"""One agent in a scratch home, and what one run of it cost."""

from __future__ import annotations

import argparse
import json
import os
import select
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from agents import AGENTS, KEY
from harness import write
from processes import descendants, kill_descendants, memory_mib, tree_cpu
from scripted_model import Call, Exchange, Json, ScriptedModel

Script = list[list[Call]]


def ms(seconds: float) -> float:
    return round(seconds * 1000, 2)


@dataclass
class Run:
    log: list[Exchange]  # Scripted requests only.
    summary: Json

    def gaps(self) -> list[float]:
        return [ms(b.arrived - a.replied) for a, b in pairwise(self.log)]

    def cpu_per_step(self, first: int, last: int) -> float:
        return ms((self.log[last].sample - self.log[first].sample) / (last - first))

    def history(self, index: int = -1) -> list[Json]:
        body = json.loads(self.log[index].body) if self.log else {}
        return list(body.get("messages") or body.get("input") or [])

    def rewritten(self) -> list[int]:
        """Per step, how many trailing messages of the previous request are no longer a prefix."""
        turns = [[json.dumps(m) for m in self.history(i)] for i in range(len(self.log))]
        return [len(old) - len(os.path.commonprefix([old, new])) for old, new in pairwise(turns)]

    def results(self, index: int = -1) -> list[str]:
        found = [m.get("content", m.get("output")) for m in self.history(index)
                 if m.get("role") == "tool" or m.get("type") == "function_call_output"]
        return [r if isinstance(r, str) else json.dumps(r) for r in found]


class Bench:
    def __init__(self, name: str, program: str, args: argparse.Namespace, model: ScriptedModel) -> None:
        self.root = Path(tempfile.mkdtemp(prefix=f"run-{name}-", dir=args.scratch))
        self.args, self.model, self.work = args, model, self.root / "work"
        self.agent = AGENTS[name](program, self.root / "home", self.work)
        self.env = {"HOME": str(self.agent.home), "TMPDIR": str(self.root / "tmp"), "PATH": args.path,
                    "LANG": "C.UTF-8", "DUMMY_KEY": KEY}
        (self.root / "tmp").mkdir()
        write(self.work / "notes.txt", "committed\n")
        for i in range(210):
            write(self.work / f"data/f{i}.md", f"marker-{i}-end " + "lorem ipsum " * 15 + "\n")
        for git in ("init -q", "add .", "-c user.name=a -c user.email=a@example.invalid commit -qm files"):
            subprocess.run(["git", *git.split()], cwd=self.work, env=self.env, check=True)
        self.first_run = self.run([]).summary  # Also creates the agent's state and warms its caches.

    def spawn(self, arguments: list[str], defaults: bool) -> tuple[subprocess.Popen[bytes], float, float]:
        self.agent.configure(self.model.url, defaults)
        with open(self.root / "output.log", "ab") as out:
            start, cpu = time.monotonic(), tree_cpu()
            return subprocess.Popen([self.agent.program, *arguments], cwd=self.work, env=self.env, stdout=out,
                                    stderr=out, stdin=subprocess.DEVNULL, start_new_session=True), start, cpu

    def run(self, script: Script, defaults: bool = False, resume: bool = False, prompt: str = "Do the task.",
            probe: Callable[[], float] | None = None, kill_when: Callable[[], bool] = lambda: False) -> Run:
        self.model.play(script)
        self.model.probe = probe or tree_cpu
        process, start, cpu = self.spawn(self.agent.one_shot(prompt, resume), defaults)
        tree_peak = largest = 0.0
        exited = os.pidfd_open(process.pid)
        while process.poll() is None:
            tree_peak = max(tree_peak, sum(memory_mib("VmRSS")))
            largest = max([largest, *memory_mib("VmHWM")])
            if kill_when() or time.monotonic() - start > self.args.timeout:
                process.kill()
            select.select([exited], [], [], 0.01 if time.monotonic() - start < 0.5 else 0.05)
        wall = time.monotonic() - start
        os.close(exited)
        if process.returncode < 0:
            time.sleep(1)
        left = [Path(f"/proc/{p}/cmdline").read_text().replace("\0", " ")[:60] for p in descendants()]
        kill_descendants()
        log = [e for e in self.model.log if e.scripted]
        summary: Json = {
            "exit": process.returncode, "requests": len(log), "side_requests": len(self.model.log) - len(log),
            "wall_ms": ms(wall), "cpu_ms": ms(tree_cpu() - cpu), "left_running": [c for c in left if c],
            "tree_rss_mib": round(max(tree_peak, largest), 1), "largest_rss_mib": round(largest, 1),
        }
        if log and not probe:
            summary |= {"to_request_ms": ms(log[0].arrived - start), "to_request_cpu_ms": ms(log[0].sample - cpu)}
        if log:
            (self.root / "last-request.json").write_bytes(log[-1].body)
        return Run(log, summary)
