"""The time to serve each dashboard page, with 10,000 sessions and 100,000 audit rows.

A page's time covers its document and every request that it makes on opening, one after another.
"""

from __future__ import annotations

import contextlib
import http.client
import json
import sqlite3
import sys
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from harness import Anyy, arguments, median_ms, scratch, table
from scripted_model import Json

TARGET_MS = 50
WORDS = "invoice garden flight recipe budget meeting kernel backup poem router dentist insurance".split()
CATEGORIES = ("file", "terminal", "approval", "memory", "messaging")


def populate(anyy: Anyy, sessions: int) -> None:
    """Each session has 10 messages, 10 audit rows, 10 calls and a plan. They spread over 90 days."""
    rpc = anyy.connect()
    for n in range(50):
        rpc("tasks.create", title=f"Task {n}")
        rpc("memory.add", content=f"Fact {n}")
        rpc("automations.create", text=f"Job {n}", schedule="0 9 1 1 *")
    anyy.stop()
    with contextlib.closing(sqlite3.connect(anyy.profile / "state.db")) as db, db:
        def insert(name: str, **row: object) -> None:
            db.execute(f"INSERT INTO {name} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()])

        for n in range(sessions):
            moment = datetime.now(UTC) - timedelta(days=90 * (1 - n / sessions))
            at, session, work = int(moment.timestamp() * 1000), f"s_{n}", str(anyy.work)
            insert("sessions", id=session, title=f"About {WORDS[n % 12]} {n}", origin="cli", audience="owner",
                   workspace=work, created_at=at, updated_at=at)
            insert("usage", session_id=session, day=str(moment.date()), model=f"model-{n % 3}", requests=5,
                   input=9000 + n, output=400, cache_read=7000, cache_write=0)
            insert("plans", id=f"p_{n}", workspace=work, session_id=session, tool="patch", summary="patch notes.md",
                   headline="Change notes.md", status="applied", bytes=0, created_at=at)
            for step in range(10):
                role, text = ("user", "assistant")[step % 2], f"On the **{WORDS[(n + step) % 12]}**: " + "lorem " * 40
                insert("messages", session_id=session, role=role, text=text, created_at=at,
                       body=json.dumps({"role": role, "text": text}))
                insert("audit", at=at, category=CATEGORIES[step % 5], event="call", session_id=session, tool="patch",
                       detail=json.dumps({"summary": "patch notes.md", "status": "success"}), hash="0" * 64)
                insert("calls", at=at, session_id=session, tool="read_file", status="success", micros=300 + step)
    anyy.connect()("sessions.reindex")


def pages() -> dict[str, list[tuple[str, Json]]]:
    return {
        "chat": [("sessions.list", {"limit": 3})],
        "chat/s_1": [("sessions.get", {"id": "s_1"}), ("sessions.messages", {"id": "s_1"}),
                     ("approvals.list", {"session_id": "s_1"}),
                     ("dashboard.markdown", {"texts": ["**a** b " * 40] * 5})],
        "approvals": [("approvals.list", {}), ("grants.list", {})],
        "changes": [("plans.list", {})],
        "sessions": [("sessions.list", {})],
        "sessions (a search)": [("sessions.search", {"query": "invoice"})],
        "automations": [("automations.list", {}), ("automations.history", {"limit": 20})],
        "tasks": [("tasks.list", {})],
        "memory": [("memory.list", {})],
        "tools/read_file": [("tools.list", {"all": True}), ("tools.recent", {"name": "read_file"})],
        "tools/bash": [("tools.list", {"all": True}), ("tools.recent", {"name": "bash"})],
        "connections": [("mcp.status", {}), ("channels.list", {}), ("notifications.list", {"limit": 20})],
        "audit": [("audit.categories", {}), ("audit.list", {"limit": 50})],
        "usage": [("usage.report", {"by": by, "days": 30, "limit": 30 if by == "day" else 8})
                  for by in ("day", "model", "session", "job")],
    }


class Browser:
    def __init__(self, anyy: Anyy) -> None:
        self.connection = http.client.HTTPConnection(anyy.presence()["address"])
        self.headers = {"Content-Type": "application/json"}
        self.headers["X-Anyy-Key"] = self.post("key", {"secret": (anyy.profile / "gateway.token").read_text()})["key"]

    def post(self, path: str, body: Json) -> Any:
        self.connection.request("POST", f"/dashboard/{path}", json.dumps(body).encode(), self.headers)
        return json.loads(self.connection.getresponse().read())

    def visit(self, page: str, requests: list[tuple[str, Json]]) -> None:
        self.connection.request("GET", f"/dashboard/{page.split()[0]}")
        assert b"<title>" in self.connection.getresponse().read()
        for method, params in [("gateway.status", {}), *requests]:
            reply = self.post("rpc", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
            assert "result" in reply, (method, reply)


def main() -> None:
    args = arguments(__doc__).parse_args()
    with scratch(args.anyy) as anyy:
        populate(anyy, 200 if args.quick else 10_000)
        browser = Browser(anyy)
        rows = [(page, median_ms(partial(browser.visit, page, requests), 21)) for page, requests in pages().items()]
    table(["Page", "Median, ms"], rows)
    if not args.quick and (slow := [page for page, time in rows if time >= TARGET_MS]):
        sys.exit(f"over {TARGET_MS} ms: {', '.join(slow)}")


if __name__ == "__main__":
    main()
