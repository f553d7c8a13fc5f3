#!/usr/bin/env python3
"""Times `check --hosts` against a daemon with 11,664 hosts, through its read-only socket: alone, and 200 at once."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

FABTOP = Path(os.environ.get("FABTOP", Path(__file__).resolve().parents[1] / "target" / "release" / "fabtop"))
CALLERS = 200


def check(socket: Path, job: int) -> list[str]:
    hosts = f"node[{job * 32 + 1:05}-{job * 32 + 32:05}]"
    return [str(FABTOP), f"--attach={socket}", "check", "--hosts", hosts]


def at_once(commands: list[list[str]]) -> list[float]:
    """The milliseconds from the start of each to its end."""
    started: dict[int, float] = {}
    took: list[float] = []

    def reap(flags: int) -> None:
        while len(took) < len(started) and (ended := os.waitpid(-1, flags))[0]:
            if ended[1] != 0:
                raise SystemExit(f"a check ended with {ended[1]}")
            took.append((time.perf_counter() - started[ended[0]]) * 1e3)

    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    for command in commands:
        now = time.perf_counter()
        started[os.posix_spawn(command[0], command, os.environ, file_actions=quiet)] = now
        reap(os.WNOHANG)
    reap(0)
    return took


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "read-only")
        sockets = ["--socket", f"{folder}/own", "--read-only-socket", str(socket)]
        with subprocess.Popen(
            [str(FABTOP), "daemon", "--sim", "fat-tree3:36", *sockets], stderr=subprocess.DEVNULL
        ) as daemon:
            try:
                time.sleep(45)
                print(subprocess.run(check(socket, 0), capture_output=True, text=True, check=True).stdout)
                alone = [at_once([check(socket, job)])[0] for job in range(CALLERS)]
                print(f"alone: median {statistics.median(alone):.1f} ms, slowest {max(alone):.1f} ms")
                began = time.perf_counter()
                crowd = at_once([check(socket, job) for job in range(CALLERS)])
                print(
                    f"{CALLERS} at once: median {statistics.median(crowd):.1f} ms, slowest {max(crowd):.1f} ms", end=""
                )
                print(f", all in {(time.perf_counter() - began) * 1e3:.0f} ms")
            finally:
                daemon.kill()


if __name__ == "__main__":
    main()
