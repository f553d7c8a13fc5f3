#!/usr/bin/env python3
"""`fabtop sim` beside ibsim: the time to load a large fabric, and the rate at which SMPs are answered.

    benches/simulator.py [RADIX]

RADIX is that of a three-level fat tree; the default, 36, has 11,664 hosts. Both simulators read the same file and
serve the same two clients, which fail unless every SMP is answered. One goes through libibumad and ibsim's preload
library, and is itself the ceiling. The other writes to the socket. The CPU time of both sides is shown too.
FABTOP names the binary. Needs ibsim-utils, libumad2sim0 and libibumad-dev.
"""

import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from peers import FABTOP, TOOLS, Lab, flood, mad_flood

SIMULATORS = {
    "ibsim": ["ibsim", "-s", "-N", "50000", "-S", "5000", "-P", "400000", "-L", "49152"],
    "fabtop": [str(FABTOP), "sim"],
}
ROUNDS = 3
FLOODS = 3
SMPS = 100_000


@contextmanager
def serving(lab: Lab, argv: list[str]) -> Iterator[tuple[int, float]]:
    """Starts a simulator. Gives its process id, and the seconds until it said that it is ready."""
    began = time.perf_counter()
    pipe = subprocess.PIPE
    with subprocess.Popen([*argv, lab.net], env=lab.env, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT) as sim:
        try:
            if not any(b"simulator ready" in line for line in sim.stdout or ()):
                raise SystemExit(f"{argv[0]} did not start")
            yield sim.pid, time.perf_counter() - began
        finally:
            sim.kill()


def cpu_seconds(pid: int) -> float:
    """Of all the threads of a running process."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def cpu_seconds_of_ended_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def socket_flood(lab: Lab) -> Path:
    return lab.compile(TOOLS / "socket-flood.c")


def through_libibumad(lab: Lab) -> float:
    return flood(lab, "smp", SMPS)


def through_the_socket(lab: Lab) -> float:
    return float(subprocess.check_output([socket_flood(lab), str(SMPS)], env=lab.env).split()[-3])


CLIENTS = {"libibumad": through_libibumad, "the socket": through_the_socket}


def flooded(lab: Lab, simulator: int, client: Callable[[Lab], float]) -> dict[str, float]:
    simulator_before = cpu_seconds(simulator)
    client_before = cpu_seconds_of_ended_children()
    rate = client(lab)
    return {
        "SMPs a second": rate,
        "SMPs for a CPU second of the simulator": SMPS / (cpu_seconds(simulator) - simulator_before),
        "SMPs for a CPU second of the client": SMPS / (cpu_seconds_of_ended_children() - client_before),
    }


def main() -> None:
    radix = int(sys.argv[1]) if len(sys.argv) > 1 else 36
    lab = Lab(f"fat-tree3 {radix}", tap=False)
    loads: dict[str, list[float]] = defaultdict(list)
    floods: dict[tuple[str, str], list[dict[str, float]]] = defaultdict(list)
    try:
        mad_flood(lab)
        socket_flood(lab)
        for name, argv in [*SIMULATORS.items()] * ROUNDS:
            with serving(lab, argv) as (pid, seconds):
                loads[name].append(seconds)
                for way, client in CLIENTS.items():
                    floods[name, way] += [flooded(lab, pid, client) for _ in range(FLOODS)]
    finally:
        shutil.rmtree(lab.dir)
    theirs = statistics.median(loads["ibsim"])
    ours = statistics.median(loads["fabtop"])
    print(f"load {radix**3 // 4} hosts: ibsim {theirs:.2f} s, fabtop {ours:.3f} s, {theirs / ours:.1f}x")
    for way in CLIENTS:
        for figure in floods["ibsim", way][0]:
            theirs = statistics.median(run[figure] for run in floods["ibsim", way])
            ours = statistics.median(run[figure] for run in floods["fabtop", way])
            print(f"through {way}, {figure}: ibsim {theirs:.0f}, fabtop {ours:.0f}, {ours / theirs:.2f}x")


if __name__ == "__main__":
    main()
