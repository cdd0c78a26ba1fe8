"""What the guard, a rehearsal and a checkpoint cost, and the gateway's memory under a flood of output."""

from __future__ import annotations

import json
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from harness import Anyy, arguments, scratch, table, write

ALLOW_WRITES = {"tool_governance": {"rules": [{"tool": "bash", "command": "touch *", "decision": "allow"}]}}


def interleaved_ms(works: list[Callable[[], object]], repeat: int) -> list[float]:
    """The median of each, taken in turns so that a busy machine slows all alike."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(repeat):
        for work, taken in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            taken.append((time.perf_counter() - start) * 1000)
    return [median(taken) for taken in times]


def directly(anyy: Anyy, *words: str) -> None:
    subprocess.run(words, cwd=anyy.work, env=anyy.env, check=True, stdin=subprocess.DEVNULL, capture_output=True)


def measure(program: Path, files: int, repeat: int) -> list[object]:
    with scratch(program, ALLOW_WRITES) as anyy:
        for index in range(files):
            write(anyy.work / f"d{index // 50}/f{index}.txt", f"line {index}\n" * 40)
        # A file as new as the last checkpoint, or as git's index, has to be read again each time.
        time.sleep(2.5)
        commit = "git -c user.name=bench -c user.email=bench@example.com -c gc.auto=0 commit -qm all"
        directly(anyy, "bash", "-c", f"git init -q && git add -A && {commit}")
        session = json.loads(anyy.cli("call", "--json", "bash", '{"command": "true"}').splitlines()[0])["session_id"]
        rpc = anyy.connect()

        def call(expected: str, name: str, **given: str) -> None:
            end = rpc("tools.call", session_id=session, name=name, arguments=given)
            if end["status"] != expected:
                raise RuntimeError(f"{given}: {end}")

        bare, guarded, overhead = interleaved_ms([
            partial(directly, anyy, "bash", "-c", "/bin/true"),
            partial(call, "completed", "bash", command="/bin/true"),
            partial(call, "completed", "process", action="list"),
        ], repeat)
        status, run, rehearsed = interleaved_ms([
            partial(directly, anyy, "git", "status", "--porcelain"),
            partial(call, "completed", "bash", command="touch d0"),
            partial(call, "waiting", "bash", command="echo x >> d0/f0.txt"),
        ], max(repeat // 10, 5))
        # A run scans the workspace twice: for its checkpoint, and then for its diff.
        checkpoint = (run - guarded) / 2
        return [files, bare, guarded, guarded - overhead, (guarded - overhead) / bare, rehearsed, checkpoint, status]


def flood(program: Path, megabytes: int) -> list[object]:
    with scratch(program) as anyy:
        command = f"echo the-start; yes | head -c {megabytes}000000; echo the-end"
        start = time.perf_counter()
        output = anyy.cli("call", "bash", json.dumps({"command": command}))
        both = "yes" if output.startswith("the-start") and "the-end" in output else "no"
        return [megabytes, time.perf_counter() - start, anyy.memory_mib(), both]


def main() -> None:
    options = arguments(__doc__).parse_args()
    sizes, repeat = ((100,), 20) if options.quick else ((100, 10_000), 300)
    header = ["Files", "Bare `bash -c`, ms", "Whole `bash` call, ms", "Less an empty call, ms", "Times bare",
              "Rehearsed edit, ms", "Checkpoint, ms", "`git status`, ms"]
    table(header, (measure(options.anyy, files, repeat) for files in sizes))
    floods = (flood(options.anyy, megabytes) for megabytes in ((2,) if options.quick else (2, 200, 2000)))
    table(["Output, MB", "Seconds", "Gateway's peak, MiB", "Both ends shown"], floods)


if __name__ == "__main__":
    main()
