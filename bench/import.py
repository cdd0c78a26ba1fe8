"""Times the import of large Hermes histories."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from harness import arguments, median_ms, scratch, table, write

TEXT = "Some words about the passport, the bicycle and the weather. " * 8


def measure(program: Path, sessions: int, length: int, memories: int) -> list[object]:
    def messages() -> Iterator[tuple[str, str, str, int]]:
        for number in range(sessions * length):
            yield str(number // length), ("user", "assistant")[number % 2], f"{number} {TEXT}", 1_760_000_000 + number

    with scratch(program) as anyy:
        root = anyy.profile.parent / ".hermes"
        write(root / "memories/MEMORY.md", "\n§\n".join(f"Fact {number}" for number in range(memories)))
        with sqlite3.connect(root / "state.db") as db:
            db.executescript("""CREATE TABLE sessions (id, started_at);
                CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, timestamp);
                CREATE INDEX by_session ON messages (session_id)""")
            db.executemany("INSERT INTO sessions VALUES (?, ?)", ((str(number), number) for number in range(sessions)))
            db.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?)", messages())
        first, again = (median_ms(lambda: anyy.cli("import", "hermes", "--yes"), 1) for _ in range(2))
        return [sessions, sessions * length, memories, first, again, anyy.memory_mib()]


def main() -> None:
    args = arguments(__doc__).parse_args()
    sizes = [(10, 100, 50), (100, 100, 500)] if args.quick else [(200, 100, 400), (2000, 100, 4000), (1, 20_000, 0)]
    table(["Conversations", "Messages", "Memories", "Import, ms", "Again, ms", "Gateway's peak MiB"],
          (measure(args.anyy, *size) for size in sizes))


if __name__ == "__main__":
    main()
