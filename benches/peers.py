"""What the benchmarks beside OpenSM share. FABTOP names the binary; the default is the release build."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests" / "tools"))

from simlab import TOOLS, Lab, Routes

# Only this module can import simlab, so the others take these from here.
__all__ = ["TOOLS", "Lab", "Routes"]

FABTOP = Path(os.environ.get("FABTOP", ROOT / "target" / "release" / "fabtop")).resolve()
FTREE = ("-R", "ftree", "--maxsmps", "64")
OTHER_HOST = "H-0002c90300100400"
SET_TABLE = " 02 0019 "
TABLE_WRITES = "table-writes"


def until(done: Callable[[], object]) -> None:
    deadline = time.monotonic() + 600
    while not done():
        if time.monotonic() > deadline:
            raise SystemExit("timed out")
        time.sleep(0.1)


def mad_flood(lab: Lab) -> Path:
    return lab.compile(TOOLS / "mad-flood.c")


def flood(lab: Lab, *arguments: object, host: str | None = None) -> float:
    """Answers a second. None may be lost."""
    done = lab.run(mad_flood(lab), *arguments, host=host)
    if done.returncode:
        raise SystemExit(f"mad-flood: {done.stdout}{done.stderr}")
    return float(done.stdout.split()[-3])


@contextmanager
def managed(fabric: str, manager: str, log: str | None = None, flags: tuple[str, ...] = FTREE) -> Iterator[Lab]:
    """A fabric that a running `opensm` or `fabtop` has brought up. Neither sweeps on a timer or reads counters."""
    with Lab(fabric) as lab:
        if log:
            lab.env["UMAD_TAP_TABLES"] = str(lab.dir / TABLE_WRITES)
        if manager == "opensm":
            lab.start(*lab.opensm(*flags, "-d2", "-s", "0"), log=log)
            output, done = lab.dir / "opensm.log", "SUBNET UP"
        else:
            quiet = "sweep = { interval = '1h', full_interval = '1h' }\ncounters.interval = '1h'\n"
            (lab.dir / "quiet.toml").write_text(quiet)
            lab.start(FABTOP, "daemon", "--sm", "--config", "quiet.toml", log=log)
            output, done = lab.dir / "child0.err", "configured the fabric"
        until(lambda: output.exists() and done in output.read_text(errors="replace"))
        # fabtop's first rounds of counters come within eight seconds.
        time.sleep(12)
        yield lab


def pull_cable(lab: Lab, port: str, log: str, seconds: float) -> tuple[float, int]:
    """Pulls a cable and watches a manager's log: the seconds until it last wrote a table, and the SMPs that it sent."""
    with (lab.dir / log).open() as sent:
        sent.seek(0, os.SEEK_END)
        began, last, smps = time.perf_counter(), 0.0, 0
        print(f"Unlink {port}", file=lab.sim.stdin, flush=True)
        while time.perf_counter() < began + seconds:
            text = sent.read()
            smps += sum(line.startswith(("81 ", "01 ")) for line in text.splitlines())
            if SET_TABLE in text:
                last = time.perf_counter() - began
            time.sleep(0.002)
    if not last:
        raise SystemExit("no table was written")
    return last, smps


def peak_megabytes(child: "subprocess.Popen[bytes]") -> float:
    """Waits for a program to end. wait4's figure will not do: a child inherits this script's own peak."""
    peak = 0
    while child.poll() is None:
        status = Path(f"/proc/{child.pid}/status").read_text()
        peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+) kB", status))])
        time.sleep(0.02)
    if child.returncode:
        raise SystemExit(f"{child.args!r} ended with {child.returncode}")
    return peak / 1024
