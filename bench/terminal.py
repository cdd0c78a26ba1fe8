"""The terminal chat through a pseudo-terminal: time to the prompt, key echo, long replies and long pastes."""

from __future__ import annotations

import fcntl
import os
import pty
import struct
import termios
import threading
from functools import partial

import scripted_model
from harness import Anyy, arguments, median_ms, scratch, table

END = "THE-END"
PROSE = "## Notes\n\nSome **bold** words, `code` and 会议记录 in a sentence of ordinary length.\n\n- one\n- two\n\n"
CODE = "    let total = items.iter().map(|item| item.price).sum::<u64>();\n"


class Chat:
    """`anyy` in a window of 100 by 40, ready for keys."""

    def __init__(self, anyy: Anyy) -> None:
        self.pid, self.terminal = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 40, 100, 0, 0))
            os.chdir(anyy.work)
            os.execve(anyy.program, ["anyy"], {**anyy.env, "TERM": "xterm"})
        os.set_inheritable(self.terminal, False)
        self.type("", until="›")

    def type(self, keys: str, until: str) -> None:
        # A terminal holds only a few kilobytes, so a long paste must be written while the output is read.
        def send() -> None:
            with open(self.terminal, "wb", closefd=False) as keyboard:
                keyboard.write(keys.encode())

        threading.Thread(target=send).start()
        seen = b""
        while until.encode() not in seen:
            seen = seen[-100:] + os.read(self.terminal, 1 << 16)

    def close(self) -> None:
        os.close(self.terminal)
        os.waitpid(self.pid, 0)


def measure(anyy: Anyy, kilobytes: int) -> list[object]:
    row: list[object] = [kilobytes]
    for unit, fence in ((PROSE, ""), (CODE, "```\n")):
        text = unit * (kilobytes * 1000 // len(unit.encode()))
        scripted_model.FINAL_TEXT = f"{fence}{text}{fence}{END}"
        chat = Chat(anyy)
        row.append(median_ms(partial(chat.type, "go\r", END), repeat=1))
        chat.close()
    chat = Chat(anyy)
    row.append(median_ms(partial(chat.type, f"\x1b[200~{text}{END}\x1b[201~", END), repeat=1))
    row.append(median_ms(partial(chat.type, "x", END), repeat=21))
    chat.close()
    return row


def main() -> None:
    args = arguments(__doc__).parse_args()
    with scratch(args.anyy) as anyy:
        anyy.presence()
        chats: list[Chat] = []
        opening = median_ms(lambda: chats.append(Chat(anyy)))
        chats[0].type(END, until=END)
        echo = median_ms(partial(chats[0].type, "x", END), repeat=21)
        for chat in chats:
            chat.close()
        table(["Prompt shown, gateway running (ms)", "Key echo (ms)"], [[opening, echo]])
        header = ["Text (kB)", "Markdown reply (ms)", "Code block reply (ms)", "Paste (ms)", "Key after it (ms)"]
        table(header, [measure(anyy, size) for size in ([10] if args.quick else [10, 100, 1000])])


if __name__ == "__main__":
    main()
