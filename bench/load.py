"""The turn loop under load: many sessions, many children, a long session, and a slow tool beside quick ones."""

from __future__ import annotations

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from statistics import median

from harness import Anyy, arguments, figure, scratch, table, write
from scripted_model import Call, Exchange, Json, call

Row = tuple[str, str]


def prepare(anyy: Anyy, steps: int) -> None:
    """Each session reads `steps` files, then answers. One whose message starts with "slow" sleeps instead."""
    for index in range(steps):
        write(anyy.work / f"f{index}.md", f"file {index} " + "lorem ipsum " * 15 + "\n")

    def respond(request: Json) -> list[Call]:
        done, text = sum(message["role"] == "tool" for message in request["messages"]), first_words(request)
        if text.startswith("slow"):
            return [] if done else [call("bash", command="sleep 3")]
        if text.startswith("fork"):
            return [] if done else [call("delegate_task", goals=[f"child {n}" for n in range(int(text.split()[1]))])]
        return [call("read_file", path=f"f{done}.md")] if done < steps else []

    anyy.model.respond = respond


def first_words(request: Json) -> str:
    return str(request["messages"][1]["content"]).partition("\n")[0]


def gaps(log: list[Exchange]) -> list[float]:
    """Milliseconds from each reply to the same session's next request, in order of size."""
    sessions = defaultdict(list)
    for exchange in log:
        sessions[first_words(json.loads(exchange.body))].append(exchange)
    quick = (exchanges for text, exchanges in sessions.items() if not text.startswith("slow"))
    return sorted((b.arrived - a.replied) * 1000 for exchanges in quick for a, b in pairwise(exchanges))


def run_together(anyy: Anyy, texts: list[str]) -> float:
    connections = [anyy.connect() for _ in texts]
    start = time.perf_counter()
    with ThreadPoolExecutor(len(texts)) as pool:
        ends = list(pool.map(lambda rpc, text: rpc("turn.run", text=text), connections, texts))
    assert all(end["status"] == "completed" for end in ends), ends
    return time.perf_counter() - start


def cpu_seconds(anyy: Anyy) -> float:
    return time.clock_gettime(~int(anyy.presence()["pid"]) << 3 | 2)


def many_sessions(program: Path, count: int, steps: int = 20) -> Row:
    with scratch(program) as anyy:
        prepare(anyy, steps)
        seconds = run_together(anyy, [f"session {n}" for n in range(count)])
        found, cpu = gaps(anyy.model.log), cpu_seconds(anyy)
        return (f"{count:,} sessions at once, {steps} reads each",
                f"{figure(len(found) / seconds)} steps/s; p99 {figure(found[len(found) * 99 // 100])} ms; "
                f"{figure(cpu * 1000 / len(found))} ms of CPU a step; peak {figure(anyy.memory_mib())} MiB")


def beside_a_slow_tool(program: Path) -> Row:
    medians = []
    for slow in (0, 8):
        with scratch(program) as anyy, ThreadPoolExecutor(1) as pool:
            prepare(anyy, 100)
            sleeping = pool.submit(run_together, anyy, [f"slow {n}" for n in range(slow)]) if slow else None
            time.sleep(1)
            run_together(anyy, ["quick"])
            medians.append(figure(median(gaps(anyy.model.log))))
            if sleeping:
                sleeping.result()
    return "A read step alone, and beside 8 sessions in `sleep 3`", f"{medians[0]} ms, and {medians[1]} ms"


def many_children(program: Path, count: int) -> Row:
    with scratch(program, {"limits": {"children_at_once": count}}) as anyy:
        prepare(anyy, 5)
        seconds = run_together(anyy, [f"fork {count}"])
        return f"{count} children at once, 5 reads each", f"{figure(seconds)} s; peak {figure(anyy.memory_mib())} MiB"


def long_session(program: Path, steps: int) -> Row:
    with scratch(program) as anyy:
        model = {"provider": "openai", "name": "scripted", "base_url": anyy.model.url, "context_tokens": 16_000}
        anyy.configure({"model": model, "limits": {"steps_per_turn": steps + 1}})
        prepare(anyy, 100)
        sizes: list[float] = []

        def script() -> Iterator[list[Call]]:
            for step in range(steps):
                if step in (steps // 10, steps - 1):
                    sizes.append(anyy.memory_mib("VmRSS"))
                yield [call("read_file", path=f"f{step % 100}.md")]

        anyy.model.respond, anyy.model.steps, anyy.model.counts_tokens = None, script(), True
        run_together(anyy, ["go"])
        compactions = sum(not exchange.scripted for exchange in anyy.model.log)
        return (f"One turn of {steps:,} steps on a 16k window",
                f"{compactions} summary requests; {figure(sizes[0])} MiB at step {steps // 10:,}, "
                f"{figure(sizes[1])} MiB at the end")


def main() -> None:
    args = arguments(__doc__).parse_args()
    scale = 10 if args.quick else 1
    table(["Load", "Result"], [many_sessions(args.anyy, 200 // scale), beside_a_slow_tool(args.anyy),
                               many_children(args.anyy, 100 // scale), long_session(args.anyy, 2000 // scale)])


if __name__ == "__main__":
    main()
