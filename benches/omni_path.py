#!/usr/bin/env python3
"""fabtop beside opa-fm on one simulated Omni-Path fabric: bring-up, memory, a pulled cable and a round of counters.

    benches/omni_path.py [fat-tree3:RADIX]

Both run with their default settings, their counters included. The default shape has 2,000 HFIs and 500 switches.
"""

import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from peers import FABTOP, ROOT

sys.path.insert(0, str(ROOT / "tests" / "tools"))

from opalab import OpaLab, Process, until

MANAGER = "node00001"
SET_TABLE = r"/Set/0x0019"
READ_COUNTERS = r"0x04/Get/"


class Figures(NamedTuple):
    bring_up_seconds: float
    # By its own log, which leaves out the time that it takes to start.
    first_sweep_seconds: float
    bring_up_smps: int
    megabytes: float
    repair_seconds: float
    repair_smps: int
    counter_mads: int


def smps(lab: OpaLab) -> int:
    return lab.arrived(r"0x[08]1/[GS]et/")


def is_quiet(lab: OpaLab, pattern: str) -> bool:
    before = lab.arrived(pattern)
    time.sleep(1)
    return lab.arrived(pattern) == before


def burst(lab: OpaLab, pattern: str, quiet_seconds: float, *commands: str) -> tuple[float, int]:
    """Types the commands, and waits for MADs of one kind to come and to stop: seconds until the last, and how many."""
    before = seen = lab.arrived(pattern)
    began = time.perf_counter()
    lab.type(*commands)
    last = deadline = time.perf_counter() + 60
    while time.perf_counter() < min(last + quiet_seconds, deadline):
        if (now := lab.arrived(pattern)) != seen:
            seen, last = now, time.perf_counter()
        time.sleep(0.002)
    if seen == before:
        raise SystemExit(f"no {pattern} came")
    return last - began, seen - before


def peak_so_far_megabytes(child: Process) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{child.pid}/status").read_text())[0]) / 1024


def measure(shape: str, start: Callable[[OpaLab], Process], log: str, sweep_ended: str) -> Figures:
    with OpaLab(FABTOP, shape) as lab:
        # This builds the library that attaches a program to the simulator.
        lab.output(MANAGER, "true")
        began = time.perf_counter()
        manager = start(lab)
        until("the fabric is up", lambda: re.search(sweep_ended, lab.log(log)), seconds=150, pause=0.01)
        bring_up_seconds = time.perf_counter() - began
        bring_up = (bring_up_seconds, float(re.findall(sweep_ended, lab.log(log))[0]), smps(lab))

        # The first rounds of each also identify the agents, or clear them, and fabtop's follow one another at once.
        time.sleep(12)
        until("a round has ended", lambda: is_quiet(lab, READ_COUNTERS))
        _, counter_mads = burst(lab, READ_COUNTERS, 1)

        before = smps(lab)
        repair_seconds, _ = burst(lab, SET_TABLE, 5, f"Unlink {uplink(shape)}")
        repair = (repair_seconds, smps(lab) - before)
        return Figures(*bring_up, peak_so_far_megabytes(manager), *repair, counter_mads)


def uplink(shape: str) -> str:
    """The last port of a leaf that is far from the manager."""
    radix = int(re.findall(r":(\d+)", shape)[0])
    return f'"leaf{radix - 1:02}-00"[{radix}]'


def main() -> None:
    shape = sys.argv[1] if len(sys.argv) > 1 else "fat-tree3:20"
    theirs = measure(
        shape, lambda lab: lab.start_opa_fm(MANAGER, size=2560, wait=False), "opa-fm.log", r"([\d.]+) sec sweep"
    )
    ours = measure(
        shape, lambda lab: lab.start_fabtop(MANAGER, "--sm"), f"{MANAGER}.log", r"configured the fabric in ([\d.]+) s"
    )
    print(f"{shape:20} {'opa-fm':>10} {'fabtop':>10} {'ratio':>7}")
    for name, their, our in zip(Figures._fields, theirs, ours, strict=True):
        digits = 3 if "seconds" in name else 0
        print(f"{name.replace('_', ' '):20} {their:10.{digits}f} {our:10.{digits}f} {their / our:7.1f}")


if __name__ == "__main__":
    main()
