#!/usr/bin/env python3
"""`fabtop sim` beside ibsim: the time to load a large fabric, and the rate at which SMPs are answered.

    benches/simulator.py [RADIX]

RADIX is that of a three-level fat tree; the default, 36, has 11,664 hosts. Both simulators read the same file and
serve the same client. FABTOP names the binary. Needs ibsim-utils, libumad2sim0 and libibumad-dev.
"""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from peers import FABTOP, Lab, flood

SIMULATORS = {
    "ibsim": ["ibsim", "-s", "-N", "50000", "-S", "5000", "-P", "400000", "-L", "49152"],
    "fabtop": [str(FABTOP), "sim"],
}
ROUNDS = 3
FLOODS = 3
SMPS = 100_000


@contextmanager
def serving(lab: Lab, argv: list[str]) -> Iterator[float]:
    """Starts a simulator, and gives the seconds until it said that it is ready."""
    began = time.perf_counter()
    pipe = subprocess.PIPE
    with subprocess.Popen([*argv, lab.net], env=lab.env, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT) as sim:
        try:
            if not any(b"simulator ready" in line for line in sim.stdout or ()):
                raise SystemExit(f"{argv[0]} did not start")
            yield time.perf_counter() - began
        finally:
            sim.kill()


def main() -> None:
    radix = int(sys.argv[1]) if len(sys.argv) > 1 else 36
    lab = Lab(f"fat-tree3 {radix}", tap=False)
    loads: dict[str, list[float]] = {name: [] for name in SIMULATORS}
    rates: dict[str, list[float]] = {name: [] for name in SIMULATORS}
    try:
        for name, argv in [*SIMULATORS.items()] * ROUNDS:
            with serving(lab, argv) as seconds:
                loads[name].append(seconds)
                rates[name] += [flood(lab, "smp", SMPS) for _ in range(FLOODS)]
    finally:
        shutil.rmtree(lab.dir)
    theirs = statistics.median(loads["ibsim"])
    ours = statistics.median(loads["fabtop"])
    print(f"load {radix**3 // 4} hosts: ibsim {theirs:.2f} s, fabtop {ours:.3f} s, {theirs / ours:.1f}x (target 10x)")
    theirs = statistics.median(rates["ibsim"])
    ours = statistics.median(rates["fabtop"])
    print(f"mad-flood smp: ibsim {theirs:.0f}/s, fabtop {ours:.0f}/s, {ours / theirs:.2f}x (target 1x)")


if __name__ == "__main__":
    main()
