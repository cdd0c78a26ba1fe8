"""Accounting for processes, on Linux. The driver is a subreaper, so all that an agent starts stays its descendant."""

from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path


def descendants(pid: int = os.getpid()) -> list[int]:
    found: list[int] = []
    with contextlib.suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{task}/children") as file:
                found += map(int, file.read().split())
    return found + [p for child in found for p in descendants(child)]


def tree_cpu() -> float:
    """User plus system seconds used so far by all descendants, living or not."""
    reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
    total = reaped.ru_utime + reaped.ru_stime
    for pid in descendants():
        with contextlib.suppress(OSError):
            stat = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            total += (int(stat[13]) + int(stat[14])) / os.sysconf("SC_CLK_TCK")
            total += time.clock_gettime(~pid << 3 | 2)  # The process's CPU clock.
    return total


def memory_mib(field: str, source: str = "status") -> list[float]:
    sizes = []
    for pid in descendants():
        with contextlib.suppress(OSError, IndexError):
            sizes.append(int(Path(f"/proc/{pid}/{source}").read_text().split(f"\n{field}:")[1].split()[0]) / 1024)
    return sizes


def kill_descendants() -> None:
    while pids := descendants():
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            os.wait()


def wakeups() -> int:
    """How often the descendants' threads have been scheduled."""
    total = 0
    for pid in descendants():
        for path in Path(f"/proc/{pid}/task").glob("*/status"):
            with contextlib.suppress(OSError):
                total += sum(int(line.split()[1]) for line in path.read_text().splitlines() if "ctxt_switches" in line)
    return total


def isolate() -> None:
    """Moves this program into a network namespace with only loopback."""
    if os.environ.get("COMPARE_NETNS") != "1":
        flags = "-n" if os.geteuid() == 0 else "-rn"
        os.execvpe("unshare", ["unshare", flags, sys.executable, *sys.argv], {**os.environ, "COMPARE_NETNS": "1"})
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("refusing to run: this network namespace has more than loopback")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
