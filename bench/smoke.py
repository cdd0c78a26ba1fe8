"""Checks that an installed binary does its main job and serves its dashboard."""

from __future__ import annotations

import http.client
import os

from harness import arguments, scratch, write
from scripted_model import FINAL_TEXT, call


def main() -> None:
    program = arguments(__doc__).parse_args().anyy
    with scratch(program) as anyy:
        notes = anyy.work / "notes.txt"
        write(notes, "old\n")
        anyy.model.play([[call("read_file", path="notes.txt")], [call("bash", command="sed -i s/old/new/ notes.txt")]])
        anyy.cli("run", "Update my notes.", codes=[3])
        assert notes.read_text() == "old\n"
        assert FINAL_TEXT in anyy.cli("approvals", "approve")
        assert notes.read_text() == "new\n"
        anyy.cli("undo")
        assert notes.read_text() == "old\n"

        connection = http.client.HTTPConnection(anyy.presence()["address"])
        connection.request("GET", "/dashboard/tools")
        page = connection.getresponse()
        assert page.status == 200 and b"<title>Anyy" in page.read()
    print(f"{program} works for user {os.getuid()}")


if __name__ == "__main__":
    main()
