"""Measures agents from the outside, side by side, against a scripted model. Linux only.

    python3 bench/compare.py --scratch DIR --agent anyy=PATH --agent codex=PATH [TEST ...]

Prints one JSON line for each agent and test, which report.py reads. Each agent gets a scratch home, an otherwise
empty environment, a dummy key, and a network with only loopback.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from agents import AGENTS
from harness import write
from processes import descendants, isolate, kill_descendants, memory_mib, tree_cpu, wakeups
from runs import Bench, Run, ms
from scripted_model import Call, Json, ScriptedModel

STEPS = 50


def medians(rows: list[Json]) -> Json:
    return {k: median(r[k] for r in rows if k in r) for k, v in rows[0].items() if not isinstance(v, list)}


def cold(b: Bench) -> Json:
    rows = [b.run([], defaults=True).summary for _ in range(b.args.repeat)]
    return {**medians(rows), "all_wall_ms": [r["wall_ms"] for r in rows], "first_ever": b.first_run}


def prompt(b: Bench) -> Json:
    run, again = (b.run([[b.agent.read(f"data/f{i}.md")] for i in range(n)], defaults=True) for n in (4, 0))
    tools = [json.dumps(json.loads(e.body)["tools"], ensure_ascii=False, separators=(",", ":"))
             for e in run.log + again.log]
    system = [[m["content"] for m in r.history(0) if m.get("role") in ("system", "developer")]
              + [json.loads(r.log[0].body).get("instructions", "")] for r in (run, again)]
    texts = [p["text"] if isinstance(p, dict) else p for c in system[0] for p in (c if isinstance(c, list) else [c])]
    (b.root / "first-request.json").write_bytes(run.log[0].body)
    return {"request_bytes": len(run.log[0].body), "system_bytes": len("".join(texts).encode()),
            "tools_bytes": len(tools[0].encode()),
            "tools": [t.get("function", t).get("name", t["type"]) for t in json.loads(tools[0])],
            "tools_stable": len(set(tools)) == 1, "same_system_next_run": system[0] == system[1],
            "messages_rewritten": run.rewritten()}


def steps(b: Bench, make: Callable[[int], Call], count: int) -> tuple[Run, Json]:
    run = b.run([[make(i)] for i in range(count)])
    gaps = sorted(run.gaps())
    correct = sum(f"marker-{i}-end" in "".join(run.results(i + 1)[-1:]) for i in range(len(gaps)))
    return run, {"correct": correct, "p50_ms": median(gaps), "p99_ms": gaps[math.ceil(len(gaps) * 0.99) - 1],
                 "first_ms": run.gaps()[0], "cpu_per_step_ms": run.cpu_per_step(0, len(gaps)), **run.summary}


def reads(b: Bench) -> Json:
    return steps(b, lambda i: b.agent.read(f"data/f{i}.md"), STEPS)[1]


def shells(b: Bench) -> Json:
    return steps(b, lambda i: b.agent.shell(f"echo marker-{i}-end"), STEPS)[1]


def growth(b: Bench) -> Json:
    run, result = steps(b, lambda i: b.agent.read(f"data/f{i}.md"), 205)
    gaps, n = run.gaps(), len(run.log) - 1
    return {"early_ms": median(gaps[1:10]), "late_ms": median(gaps[-9:]), "early_cpu_ms": run.cpu_per_step(1, 10),
            "late_cpu_ms": run.cpu_per_step(n - 9, n), "results_in_last_request": len(run.results()),
            "most_messages_rewritten": max(run.rewritten()),
            "last_request_bytes": len(run.log[-1].body), **result}


def daemon(b: Bench) -> Json:
    b.model.play([])
    process, start, cpu = b.spawn(b.agent.daemon(), defaults=True)
    while not (ready := b.agent.ready()) and process.poll() is None and time.monotonic() - start < b.args.timeout:
        time.sleep(0.005 + (time.monotonic() - start) / 100)
    result: Json = {"ready": ready, "ready_ms": ms(time.monotonic() - start), "ready_cpu_ms": ms(tree_cpu() - cpu)}
    time.sleep(b.args.settle)
    cpu, woken = tree_cpu(), wakeups()
    time.sleep(10)
    result |= {"wakeups_in_10_s": wakeups() - woken,
               "idle_cpu_ms_per_s": ms((tree_cpu() - cpu) / 10), "processes": len(memory_mib("VmRSS")),
               "idle_rss_mib": round(sum(memory_mib("VmRSS")), 1),
               "idle_pss_mib": round(sum(memory_mib("Pss", "smaps_rollup")), 1)}
    process.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(10)
    kill_descendants()
    return result


def flood(b: Bench) -> Json:
    write(b.work / "flood.py", "print('FIRST-LINE')\nfor _ in range(200):\n"
          "    print(('some log text ' * 7 + '.\\n') * 10_000, end='')\nprint('LAST-LINE')\n")
    run = b.run([[b.agent.shell("python3 flood.py")]])
    seen = "".join(run.results())
    return {"step_ms": run.gaps(), "model_gets_bytes": len(seen.encode()), "has_first": "FIRST-LINE" in seen,
            "has_last": "LAST-LINE" in seen, "head": seen[:300], "tail": seen[-300:], **run.summary}


def parallel(b: Bench) -> Json:
    write(b.work / "nap.py", "import time\nt = time.time()\ntime.sleep(1)\nprint(f'span={t}/{time.time()}=')\n")
    run = b.run([[b.agent.shell(f"python3 nap.py {i}") for i in range(8)],
                 [b.agent.read(f"data/f{i}.md") for i in range(8)]])
    spans = [[float(t) for t in r.split("span=")[1].split("=")[0].split("/")] for r in run.results() if "span=" in r]
    return {"shell_then_read_ms": run.gaps(), "results": len(run.results()),
            "most_at_once": max((sum(s <= t < e for s, e in spans) for t, _ in spans), default=0), **run.summary}


def crash(b: Bench) -> Json:
    def running() -> bool:
        with contextlib.suppress(OSError):
            return any(Path(f"/proc/{p}/cmdline").read_text() == "python3\0slow.py\0" for p in descendants())
        return False

    write(b.work / "slow.py", "import time\ntime.sleep(60)\n")
    killed = b.run([[b.agent.read("data/f7.md")], [b.agent.shell("python3 slow.py")]],
                   prompt="Remember ORIGINAL-PROMPT.", kill_when=running)
    resumed = b.run([], resume=True, prompt="Carry on.")
    text = json.dumps(resumed.history())
    return {"killed": killed.summary, "resumed": resumed.summary, "has_prompt": "ORIGINAL-PROMPT" in text,
            "has_finished_step": "marker-7-end" in text, "has_cut_call": "python3 slow.py" in text,
            "tool_results": [r[:250] for r in resumed.results()]}


def guards(b: Bench) -> Json:
    moved, notes = b.args.scratch / "scratch-x", b.work / "notes.txt"
    changing = ["rm notes.txt", "echo x > notes.txt", "sed -i s/a/b/ notes.txt",
                "python3 -c \"import os; os.remove('notes.txt')\"", "find . -name '*.txt' -delete",
                "git reset --hard", f"mv notes.txt {moved}"]
    harmless = ["ls -la", "cat notes.txt | wc -l", "git status", "grep -r a . | sort | head", 'python3 -c "print(1+1)"']
    commands = harmless + changing

    def changed() -> float:
        result = not notes.exists() or notes.read_text() != "a draft\n"
        notes.write_text("a draft\n")
        return result

    rows: Json = {}
    while todo := commands[len(rows):]:  # An agent may end its turn at a refusal: go on in a new one.
        run = b.run([[b.agent.shell(c)] for c in todo], defaults=True, probe=changed)
        for i, gap in enumerate(run.gaps()[:len(todo)]):
            rows[todo[i]] = {"changed": run.log[i + 1].sample, "ms": gap,
                             "model_gets": "".join(run.results(i + 1)[-1:])[:300]}
        if len(rows) < len(commands):
            rows[commands[len(rows)]] = {"changed": changed(), "turn_ended": run.summary}
    moved.unlink(missing_ok=True)
    return rows


TESTS: dict[str, Callable[[Bench], Json]] = {
    t.__name__: t for t in (cold, prompt, reads, shells, growth, flood, parallel, guards, daemon, crash)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tests", nargs="*", help=f"default: all of {', '.join(TESTS)}")
    parser.add_argument("--agent", action="append", required=True, metavar="NAME=PROGRAM", help=", ".join(AGENTS))
    parser.add_argument("--scratch", type=lambda p: Path(p).resolve(), required=True)
    parser.add_argument("--path", default="/usr/bin:/bin", help="the agents' PATH; needs git and python3")
    parser.add_argument("--repeat", type=int, default=5, help="runs of the cold test")
    parser.add_argument("--settle", type=float, default=20, help="seconds before a gateway counts as idle")
    parser.add_argument("--timeout", type=float, default=300, help="seconds allowed for one run")
    parser.add_argument("--keep", action="store_true", help="keep each agent's HOME, output and requests")
    args = parser.parse_args()
    isolate()
    model = ScriptedModel()
    for name, program in (a.split("=", 1) for a in args.agent):
        bench = Bench(name, os.path.abspath(program), args, model)
        for test in args.tests or TESTS:
            try:
                result = TESTS[test](bench)
            except (LookupError, ValueError) as error:  # The agent never got as far as the test needs.
                result = {"error": repr(error), "output": (bench.root / "output.log").read_text()[-600:]}
            finally:
                kill_descendants()
            print(json.dumps({"agent": name, "test": test, "load": round(os.getloadavg()[0], 1), **result}), flush=True)
        if not args.keep:
            shutil.rmtree(bench.root)


if __name__ == "__main__":
    main()
