"""The default tools through the command line, RPC and the MCP server, and the commands that list things."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

from harness import Anyy, arguments, median_ms, scratch, table, write
from scripted_model import Json

Surface = Callable[[str, Json], bool]
COMMANDS = ["--version", "gateway status", "config check", "doctor", "approvals list", "audit list", "audit verify",
            "sessions list", "memory list", "tasks list", "cron list", "skills list", "usage", "grants", "backup"]


def calls(anyy: Anyy) -> dict[str, Callable[[int], Json]]:
    """Arguments for each tool's nth call."""
    session = anyy.connect()("turn.run", text="Remember the milk.")["session_id"]
    write(anyy.work / "notes.txt", "A line of notes.\n" * 100)
    write(anyy.profile / "skills/tea/SKILL.md", "---\nname: tea\ndescription: Brews tea\n---\nSteep it.\n")
    return {
        "read_file": lambda _: {"path": "notes.txt"},
        "search_files": lambda _: {"pattern": "notes"},
        "write_file": lambda n: {"path": "out.txt", "content": f"<{n}>\n"},
        "patch": lambda n: {"path": "out.txt", "old_string": ">", "new_string": f" {n}>"},
        "bash": lambda n: {"command": f"echo {n}"},
        "process": lambda _: {"action": "list"},
        "web_fetch": lambda _: {"url": f"{anyy.model.url}/models"},
        "session_search": lambda _: {"query": "milk"},
        "session_read": lambda _: {"session_id": session},
        "memory": lambda n: {"action": "add", "content": f"Fact number {n}"},
        "task_create": lambda n: {"title": f"Task {n}"},
        "task_list": lambda _: {},
        "automation_create": lambda n: {"schedule": "0 9 1 1 *", "text": f"Job {n}"},
        "automation_list": lambda _: {},
        "skills_list": lambda _: {},
        "skill_view": lambda _: {"name": "tea"},
        "notify_user": lambda n: {"text": f"Notice {n}"},
        "messaging_status": lambda _: {},
        "delegate_task": lambda n: {"goal": f"Goal {n}"},
    }


def rows(anyy: Anyy, surfaces: list[Surface], repeat: int) -> Iterator[list[object]]:
    numbers = count()

    def call(surface: Surface, name: str, make: Callable[[int], Json]) -> None:
        assert surface(name, make(next(numbers))), f"{name} failed"

    for name, make in calls(anyy).items():
        yield [f"`{name}`", *(median_ms(partial(call, surface, name, make), repeat) for surface in surfaces)]


def main() -> None:
    args = arguments(__doc__).parse_args()
    repeat = 3 if args.quick else 15
    with scratch(args.anyy) as anyy:
        anyy.configure({"web": {"allow_private_hosts": [f"127.0.0.1:{anyy.model.server_port}"]},
                        "tool_governance": {"rules": [{"path": "out.txt", "decision": "allow"},
                                                      {"host": "127.0.0.1", "decision": "allow"}]}})
        rpc = anyy.connect()
        with anyy.mcp([str(args.anyy), "mcp", "serve"]) as served:
            surfaces: list[Surface] = [
                lambda name, given: bool(anyy.cli("call", name, json.dumps(given))),
                lambda name, given: bool(rpc("tools.call", name=name, arguments=given)["status"] == "completed"),
                lambda name, given: not served(name, given).get("isError"),
            ]
            table(["Tool", "`anyy call`, ms", "RPC, ms", "MCP, ms"], rows(anyy, surfaces, repeat))
        timed = ((words, median_ms(partial(anyy.cli, *words.split()), repeat)) for words in COMMANDS)
        table(["Command", "ms"], ([f"`anyy {words}`", ms] for words, ms in timed))


if __name__ == "__main__":
    main()
