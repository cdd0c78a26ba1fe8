"""The file tools, plans and skills on large inputs. Needs `rg`, and about 1.5 GB of temporary space."""

from __future__ import annotations

import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

from harness import Anyy, arguments, figure, median_ms, scratch, table, write
from scripted_model import call

Row = tuple[str, str]
LINE = "2030-01-01T00:00:00Z worker handled a request, and wrote one line about it\n"


class Caller:
    """Calls tools by hand, in one session and over one connection."""

    def __init__(self, anyy: Anyy) -> None:
        self.rpc = anyy.connect()
        self.rpc("tools.call", name="read_file", arguments={"path": "."})

    def __call__(self, tool: str, expect: str = "completed", /, **given: object) -> Any:
        end = self.rpc("tools.call", name=tool, arguments=given, **{"continue": True})
        assert end["status"] == expect, end
        return end

    def approve(self, waiting: Any) -> None:
        end = self.rpc("approvals.decide", id=waiting["approvals"][0]["id"], decision="approve")
        assert end["status"] == "completed", end


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return (time.perf_counter() - start) * 1000, result


def read_step(program: Path, steps: int) -> Row:
    with scratch(program, {"limits": {"steps_per_turn": steps + 1}}) as anyy:
        for index in range(steps):
            write(anyy.work / f"f{index}.md", LINE * 3)
        anyy.model.steps = ([call("read_file", path=f"f{index}.md")] for index in range(steps))
        anyy.cli("run", "go")
        step = median((b.arrived - a.replied) * 1000 for a, b in pairwise(anyy.model.log))
        inside = median(row["micros"] for row in anyy.connect()("tools.recent", name="read_file", limit=steps))
        return "A `read_file` step, reply to next request", f"{figure(step)} ms, of which {inside:.0f} µs in the tool"


def searches(program: Path, tree: Path) -> Iterator[Row]:
    rg = [shutil.which("rg") or "rg", "--hidden", "--no-require-git", "--line-number", "--glob=!.git"]
    with scratch(program) as anyy:
        tool = Caller(anyy)
        run = partial(subprocess.run, env=anyy.env, capture_output=True, check=False)
        files = len(run([*rg, "--files", tree]).stdout.splitlines())
        for kind, pattern in [("a word that is not there", "zyzzyva_quux"), ("a rare regex", r"(?i)fn \w+_checksum\("),
                              ("a common word", "return")]:
            search, other = partial(tool, "search_files", pattern=pattern, path=str(tree)), [*rg, pattern, tree]
            times = [(timed(search)[0], timed(partial(run, other))[0]) for _ in range(7)]
            ours, theirs = (median(column) for column in zip(*times, strict=True))
            yield (f"`search_files` in {files:,} files, {kind}",
                   f"{figure(ours)} ms; `rg` {figure(theirs)} ms; ratio {figure(ours / theirs)}")


def large_file(program: Path, megabytes: int) -> Iterator[Row]:
    with scratch(program) as anyy:
        tool, block = Caller(anyy), 1_000_000 // len(LINE)
        with (anyy.work / "log").open("w") as log:
            log.writelines(LINE * block for _ in range(megabytes))
        for how, offset in [("`offset: -50`", -50), ("line number", block * megabytes - 49)]:
            taken = median_ms(partial(tool, "read_file", path="log", offset=offset), 5)
            yield (f"The last 50 lines of {megabytes:,} MB, by {how}",
                   f"{figure(taken)} ms; peak {figure(anyy.memory_mib())} MiB")


def plan_apply_undo(anyy: Anyy, name: str, repeat: int, **given: object) -> str:
    tool = Caller(anyy)

    def once() -> tuple[float, float, float]:
        planning, waiting = timed(lambda: tool(name, "waiting", **given))
        undo = partial(tool.rpc, "plans.undo", workspace=str(anyy.work))
        return planning, timed(lambda: tool.approve(waiting))[0], timed(undo)[0]

    times = [once() for _ in range(repeat)]
    plan, apply, undo = (figure(median(column)) for column in zip(*times, strict=True))
    return f"plan {plan} ms; apply {apply} ms; undo {undo} ms; peak {figure(anyy.memory_mib())} MiB"


def large_patch(program: Path, megabytes: int) -> Iterator[Row]:
    half = LINE * (megabytes * 500_000 // len(LINE))
    for where, text in [("one line", f"{half}old\n{half}"), ("the first and last lines", f"old\n{half}{half}old\n")]:
        with scratch(program) as anyy:
            write(anyy.work / "log", text)
            result = plan_apply_undo(anyy, "patch", 3, path="log", old_string="old", new_string="new", replace_all=True)
            yield f"A patch of {where} in {megabytes} MB, with its diff", result


def large_plan(program: Path, files: int) -> Row:
    """Some disks take milliseconds to free a file's blocks, so a bare `rm` of the same synced tree is timed too."""
    with scratch(program) as anyy:
        for index in range(files):
            write(anyy.work / f"tree/d{index // 100}/f{index}", f"{index} {LINE}")
        result = plan_apply_undo(anyy, "bash", 1, command="rm -r tree")
        bare, _ = timed(partial(subprocess.run, ["rm", "-r", anyy.work / "tree"], check=True))
        return f"A plan that deletes {files:,} files", f"{result}; a bare `rm -r` {figure(bare)} ms"


def start_up(program: Path, skills: int) -> Row:
    with scratch(program) as anyy:
        for index in range(skills):
            text = f"---\nname: skill-{index}\ndescription: {LINE.strip() * 3}\n---\n{LINE * 100}"
            write(anyy.profile / f"skills/skill-{index}/SKILL.md", text)
        times = []
        for _ in range(11):
            anyy.stop()
            start = time.monotonic()
            anyy.cli("run", "hello")
            times.append((anyy.model.log[-1].arrived - start) * 1000)
        return f"Cold start to the first model request, {skills} skills", f"{figure(median(times))} ms"


def rows(program: Path, tree: Path, scale: int) -> Iterator[Row]:
    yield read_step(program, 200 // scale)
    yield from searches(program, tree)
    yield from large_file(program, 1000 // scale)
    yield from large_patch(program, 50 // scale)
    yield large_plan(program, 20_000 // scale)
    yield from (start_up(program, skills) for skills in (0, 100, 500))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tree", type=Path, default=Path.home() / ".cargo/registry/src", help="what to search")
    args = parser.parse_args()
    table(["Measure", "Result"], rows(args.anyy, args.tree.resolve(), 10 if args.quick else 1))


if __name__ == "__main__":
    main()
