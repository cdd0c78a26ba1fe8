"""Search and start-up with a million stored messages, and the cost of 10,000 scheduled jobs. Needs Linux."""

from __future__ import annotations

import contextlib
import json
import random
import sqlite3
import time
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import median

from harness import Anyy, arguments, figure, median_ms, scratch, table

PER_SESSION = 50
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtv" for vowel in "aiou"]
# Both vocabularies are in order of frequency, which falls off by Zipf's law.
WORDS = [a + b + c for a in SYLLABLES for b in SYLLABLES for c in SYLLABLES]
random.Random(1).shuffle(WORDS)
CHINESE = [chr(0x4E00 + rank * 7 % 3000) + chr(0x4E00 + rank * 13 % 2999) for rank in range(20_000)]
QUERIES = {
    "The commonest word": WORDS[0],
    "Three of the commonest words": " ".join(WORDS[:3]),
    "A word in 1% of messages": WORDS[300],
    "Two such words": f"{WORDS[300]} {WORDS[301]}",
    "A rare word": WORDS[50_000],
    "A rare and a common word": f"{WORDS[50_000]} {WORDS[0]}",
    "The start of a word": WORDS[300][:5],
    "A word that occurs nowhere": "xylophone",
    "One Chinese character": CHINESE[0][0],
    "Two Chinese characters": CHINESE[100],
    "Four Chinese characters": CHINESE[0] + CHINESE[1],
    "Chinese and Latin without a space": CHINESE[5] + WORDS[5],
}


def texts(count: int) -> Iterator[str]:
    """Messages of 5 to 80 words. One in five is Chinese, with a Latin word in it."""
    rng = random.Random(2)
    latin, chinese = (list(accumulate(1 / rank for rank in range(1, len(words) + 1))) for words in (WORDS, CHINESE))
    for number in range(count):
        length = rng.randint(5, 80)
        if number % 5:
            yield " ".join(rng.choices(WORDS, cum_weights=latin, k=length))
        else:
            yield "".join(rng.choices(CHINESE, cum_weights=chinese, k=length) + rng.choices(WORDS, cum_weights=latin))


def fill(anyy: Anyy, count: int) -> None:
    """Writes the rows itself, since a million turns would take too long. The first two sessions are shared."""
    anyy.stop()
    with contextlib.closing(sqlite3.connect(anyy.profile / "state.db")) as db, db:
        db.executemany(
            "INSERT INTO sessions (id, title, origin, audience, address, workspace, created_at, updated_at)"
            " VALUES (?1, ?1, 'cli', ?2, ?3, ?4, ?5, ?5)",
            ((f"s_{n}", *(("shared", "chat:1") if n < 2 else ("owner", None)), str(anyy.work), n)
             for n in range(count // PER_SESSION)))
        db.executemany(
            "INSERT INTO messages (session_id, role, text, body, created_at) VALUES (?, 'user', ?, ?, ?)",
            ((f"s_{n // PER_SESSION}", text, json.dumps({"role": "user", "text": text}, ensure_ascii=False), n)
             for n, text in enumerate(texts(count))))


def cold_ms(anyy: Anyy, *command: str) -> float:
    times = []
    for _ in range(15):
        anyy.stop()
        times.append(median_ms(partial(anyy.cli, *command), repeat=1))
    return median(times)


def start_up(anyy: Anyy) -> list[float]:
    return [cold_ms(anyy, "run", "hello"), anyy.memory_mib("VmRSS"), cold_ms(anyy, "sessions", "list")]


def messages(program: Path, count: int) -> None:
    with scratch(program) as anyy:
        empty = start_up(anyy)
        fill(anyy, count)
        indexing = median_ms(partial(anyy.cli, "sessions", "reindex"), repeat=1) / 1000
        size = (anyy.profile / "state.db").stat().st_size / 1e6
        print(f"{count:,} messages take {figure(size)} MB. Indexing them all took {figure(indexing)} s.\n")
        labels = ["`anyy run`, gateway start included (ms)", "Gateway memory after it (MiB)",
                  "`anyy sessions list`, gateway start included (ms)"]
        table(["Start-up", "No messages", f"{count:,}"], zip(labels, empty, start_up(anyy), strict=True))

        rpc = anyy.connect()
        searches = {label: partial(rpc, "sessions.search", query=query, limit=10) for label, query in QUERIES.items()}
        rows = [(label, str(len(search()["items"])), median_ms(search)) for label, search in searches.items()]
        shared = partial(rpc, "tools.call", session_id="s_0", name="session_search", arguments={"query": WORDS[0]})
        rows.append(("The commonest word, from a shared chat", str(shared()["text"].count("s_1 #")), median_ms(shared)))
        table(["Search", "Hits shown", "ms"], rows)


def activity(pid: int) -> tuple[int, int]:
    """The nanoseconds that the process's threads have run, and how often they were woken."""
    threads = [path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(thread[0]) for thread in threads), sum(int(thread[2]) for thread in threads)


def jobs(program: Path, count: int, idle_seconds: int) -> None:
    with scratch(program) as anyy:
        rpc = anyy.connect()
        # Hours from now, so that none is due during the measurement.
        hour = (time.gmtime().tm_hour + 12) % 24
        for number in range(count):
            schedule = f"{number % 60} {hour} * * *"
            rpc("automations.create", schedule=schedule, timezone="UTC", kind="reminder", text="Stretch")
        listing, start = median_ms(partial(anyy.cli, "cron", "list"), repeat=3), cold_ms(anyy, "run", "hello")
        pid, memory = anyy.presence()["pid"], anyy.memory_mib("VmRSS")
        # Spare threads leave after ten seconds.
        time.sleep(12)
        before = activity(pid)
        time.sleep(idle_seconds)
        nanoseconds, wake_ups = (new - old for new, old in zip(activity(pid), before, strict=True))

        anyy.stop()
        anyy.env["ANYY_CLOCK"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 86_400))
        began, rpc = time.perf_counter(), anyy.connect()
        while not rpc("automations.history", offset=count - 1)["items"]:
            time.sleep(0.05)
        table([f"With {count:,} jobs", "Measured"], [
            [f"CPU in {idle_seconds} idle seconds (ms)", nanoseconds / 1e6],
            [f"Wake-ups in {idle_seconds} idle seconds", wake_ups],
            ["Gateway memory (MiB)", memory],
            ["`anyy run`, gateway start included (ms)", start],
            ["`anyy cron list` (ms)", listing],
            ["Queueing every reminder, all due at once (ms)", (time.perf_counter() - began) * 1000],
        ])


def main() -> None:
    options = arguments(__doc__).parse_args()
    messages(options.anyy, 10_000 if options.quick else 1_000_000)
    jobs(options.anyy, *((200, 2) if options.quick else (10_000, 60)))


if __name__ == "__main__":
    main()
