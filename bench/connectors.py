"""Times mail search and calendar listing, and compares what Anyy reads in other people's files with Python's readers.

It needs Dovecot 2.3, and for --calendars the package recurring-ical-events.
"""

from __future__ import annotations

import contextlib
import datetime as dt
import email
import email.policy
import functools
import getpass
import grp
import http.server
import importlib
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from harness import Anyy, arguments, median_ms, scratch, table, write

ROOMY = {"visible_chars": 1_000_000, "stored_chars": 1_000_000}
DOVECOT = """base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/log
protocols = imap
listen = 127.0.0.1
ssl = no
first_valid_uid = 1
mail_location = maildir:{root}/mail
{users}
passdb {{\n driver = static\n args = password=bench-password\n}}
userdb {{\n driver = static\n args = uid={uid} gid={gid} home={root}/mail\n}}
service anvil {{\n chroot =\n}}
service imap-login {{\n chroot =\n inet_listener imap {{\n port = {port}\n}}\n}}
"""


def call(anyy: Anyy, tool: str, **args: object) -> dict[str, Any]:
    events = map(json.loads, anyy.cli("call", "--json", tool, json.dumps(args), codes=(0, 1)).rstrip("\n").split("\n"))
    return dict(next(event for event in events if event["type"] == "tool_execution_end"))


def settings(toolset: str, tool: str, block: object) -> dict[str, object]:
    override = {"source": "builtin", "name": tool, "output_budget": ROOMY}
    return {toolset: block, "timezone": "UTC", "toolsets": {"default": [toolset]},
            "tool_governance": {"overrides": [override]}}


@contextlib.contextmanager
def mailbox(program: Path, messages: Iterable[bytes]) -> Iterator[Anyy]:
    """Anyy with an account on a Dovecot of its own, whose inbox holds these messages in order."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        root.chmod(0o755)
        for part in ("cur", "new", "tmp"):
            (root / "mail" / part).mkdir(parents=True)
        for number, message in enumerate(messages):
            (root / f"mail/cur/{1_700_000_000 + number}.bench:2,").write_bytes(message)
        uid, gid, user = os.getuid(), os.getgid(), getpass.getuser()
        users = f"default_login_user={user}\ndefault_internal_user={user}\n"
        users += f"default_internal_group={grp.getgrgid(gid).gr_name}"
        if uid == 0:  # Dovecot reads no mail as root.
            uid, gid, users = 65534, 65534, ""
            subprocess.run(["chown", "-R", f"{uid}:{gid}", root / "mail"], check=True)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        write(root / "conf", DOVECOT.format(root=root, users=users, uid=uid, gid=gid, port=port))
        imap = {"host": "127.0.0.1", "port": port, "security": "none"}
        block = {"accounts": {"main": {"address": "me@example.com", "password_env": "PASSWORD", "imap": imap}}}
        server = subprocess.Popen(["dovecot", "-F", "-c", root / "conf"], env={"PATH": "/usr/sbin:/usr/bin"})
        try:
            with scratch(program, settings("email", "email_read", block)) as anyy:
                anyy.env["PASSWORD"] = "bench-password"
                while call(anyy, "email_status")["status"] != "success" and server.poll() is None:
                    time.sleep(0.1)
                yield anyy
        finally:
            server.terminate()
            server.wait()


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextlib.contextmanager
def feed(program: Path) -> Iterator[tuple[Anyy, Path]]:
    """Anyy with one feed, and the file that is served as that feed."""
    with scratch(program) as anyy:
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=str(anyy.work)))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        block = {"feeds": {"feed": {"url": f"http://127.0.0.1:{server.server_port}/feed.ics"}}}
        anyy.configure(settings("calendar", "calendar_list", block))
        yield anyy, anyy.work / "feed.ics"


def timings(program: Path, scale: int) -> Iterator[list[object]]:
    def row(what: str, anyy: Anyy, tool: str, args: dict[str, object]) -> list[object]:
        assert call(anyy, tool, **args)["status"] == "success"
        return [what, median_ms(lambda: call(anyy, tool, **args), 5), anyy.memory_mib()]

    for count in (5 * scale, 50 * scale):
        mails = (b"From: a@example.com\nSubject: Report %d.\n\n%s" % (n, b"As usual. " * 200) for n in range(count))
        with mailbox(program, mails) as anyy:
            yield row(f"The newest 20 of {count:,} messages", anyy, "email_search", {})
            yield row(f"One subject among {count:,} messages", anyy, "email_search", {"subject": "Report 7."})
    for count in (2 * scale, 20 * scale):
        days = ((n, dt.date(2017, 1, 1) + dt.timedelta(days=n * 3700 // count)) for n in range(count))
        events = "".join(
            f"BEGIN:VEVENT\nUID:{n}\nSUMMARY:Event {n}\nDTSTART;TZID=Europe/Berlin:{day:%Y%m%d}T090000\n"
            f"DURATION:PT1H\n{'' if n % 50 else 'RRULE:FREQ=WEEKLY' + chr(10)}END:VEVENT\n" for n, day in days)
        with feed(program) as (anyy, file):
            write(file, f"BEGIN:VCALENDAR\n{events}END:VCALENDAR\n")
            yield row(f"A week of a feed with {count:,} events", anyy, "calendar_list", {"from": "2027-01-04"})


def compare_mail(program: Path, files: list[Path]) -> Iterator[tuple[Path, str]]:
    """Python's subject, plain text and attachment bytes must all be in Anyy's result."""
    def squeezed(text: object) -> str:
        return re.sub(r"[\s>\ufeff]", "", str(text or ""))

    with mailbox(program, (file.read_bytes() for file in files)) as anyy:
        pages = (call(anyy, "email_search", limit=10, offset=at)["content"] for at in range(0, len(files), 10))
        ids = [line.split(" | ")[0] for page in pages for line in page.split("\n")[1:]]
        for file, id_ in zip(files, reversed(ids), strict=True):
            read = call(anyy, "email_read", id=id_)
            kept = [Path(made["path"]).read_bytes().replace(b"\r", b"").rstrip()
                    for made in read["metadata"].get("artifacts", [])]
            try:
                message: Any = email.message_from_bytes(file.read_bytes(), policy=email.policy.default)
                body = message.get_body(("plain",))
                texts = {"subject": message["subject"], "text": body and body.get_content()}
                parts = [part.get_payload(decode=True).replace(b"\r", b"").rstrip() for part in message.walk()
                         if part.get_content_maintype() in ("application", "image", "audio")]
            except Exception:
                yield file, "no reference"
                continue
            wrong = [name for name, text in texts.items() if squeezed(text) not in squeezed(read["content"])]
            wrong += ["attachment" for part in parts if part not in kept]
            yield file, f"differs: {wrong}" if wrong else "same"


def compare_calendars(program: Path, files: list[Path]) -> Iterator[tuple[Path, str]]:
    """The start of every occurrence in the three years from a file's first event."""
    icalendar, recurring = map(importlib.import_module, ("icalendar", "recurring_ical_events"))

    def start(event: Any) -> str:
        at = event.start
        if not isinstance(at, dt.datetime):
            return f"{at:%F} all"
        return f"{at.astimezone(dt.UTC) if at.tzinfo else at:%F %H:%M}"

    with feed(program) as (anyy, served):
        for file in files:
            try:
                calendar = icalendar.Calendar.from_ical(file.read_bytes())
                year = min(event["DTSTART"].dt.year for event in calendar.walk("VEVENT"))
                span = [dt.datetime(year + later, 1, 1, tzinfo=dt.UTC) for later in (0, 3)]
                found = recurring.of(calendar).between(*span)
                expected = Counter(start(event) for event in found if event.get("STATUS") != "CANCELLED")
            except Exception:
                yield file, "no reference"
                continue
            data = file.read_bytes()
            served.write_bytes(data if calendar.name == "VCALENDAR" else b"BEGIN:VCALENDAR\n%s\nEND:VCALENDAR" % data)
            text = call(anyy, "calendar_list", **{"from": f"{span[0]:%F}", "to": f"{year + 2}-12-31"})["content"]
            lines = re.findall(r"^\w{3} ([\d-]{10}) (\d\d:\d\d)?", text, re.MULTILINE)
            listed = Counter(f"{day} {clock or 'all'}" for day, clock in lines)
            missing, extra = sorted(expected - listed), sorted(listed - expected)
            trouble = re.findall("Not read: .{,200}", text) if lines or "Calendars:" in text else text[:200]
            yield file, "same" if listed == expected else f"differs: lacks {missing[:2]}, adds {extra[:2]} {trouble}"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--mail", type=Path, nargs="+", default=[], metavar="DIR", help="folders of .eml files")
    parser.add_argument("--calendars", type=Path, nargs="+", default=[], metavar="DIR", help="folders of .ics files")
    args = parser.parse_args()
    if not args.mail and not args.calendars:
        return table(["Call", "ms", "Gateway's peak MiB"], timings(args.anyy, 20 if args.quick else 1000))
    rows = []
    for folders, pattern, compare in ((args.mail, "*.eml", compare_mail), (args.calendars, "*.ics", compare_calendars)):
        for folder in folders:
            results = list(compare(args.anyy, sorted(folder.rglob(pattern))))
            sys.stderr.writelines(f"{file}: {verdict}\n" for file, verdict in results if verdict.startswith("differs"))
            counts = Counter(verdict.split(":")[0] for _, verdict in results)
            rows.append([folder.name, len(results), counts["same"], counts["differs"], counts["no reference"]])
    table(["Folder", "Files", "Same", "Different", "No reference"], rows)


if __name__ == "__main__":
    main()
