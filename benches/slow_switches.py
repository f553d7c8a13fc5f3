#!/usr/bin/env python3
"""fabtop's subnet manager beside OpenSM on `fabtop sim --slow-switches`. Every figure is simulated.

    benches/slow_switches.py [RADIX [FLAGS]]

RADIX is that of a three-level fat tree; the default, 12, has 432 hosts. FLAGS go to `fabtop sim`, such as
--agent-time 200us. OpenSM runs with its defaults, and with ftree at the --maxsmps that brings the fabric up soonest
without a drop. Each manager's links and tables are read back and checked, after bring-up and after a repair. FABTOP
names the binary.
"""

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from peers import FABTOP, SET_TABLE, Lab, Routes, until

MAXSMPS = (4, 6, 8, 9, 10, 12, 16, 24, 32, 64)
ROUNDS = 3
# A manager that has sent nothing for this long has finished. It is longer than the 700 ms of a lost SMP.
QUIET_SECONDS = 1.0
# Before its first write of a table, it may be silent for this long.
ROUTING_SECONDS = 60.0
# fabtop's first rounds of counters come within eight seconds.
FIRST_COUNTERS_SECONDS = 9
NO_TIMERS = "sweep = { interval = '1h', full_interval = '1h' }\ncounters.interval = '1h'\n"


@dataclass
class Run:
    seconds: float
    smps: float
    drops: float

    def __str__(self) -> str:
        return f"{self.seconds:.4g} s, {self.smps:.0f} SMPs, {self.drops:.0f} dropped"


class SlowLab(Lab):
    """A lab whose simulator is `fabtop sim --slow-switches`."""

    def __init__(self, fabric: str, flags: list[str]) -> None:
        super().__init__(fabric)
        self.argv = [str(FABTOP), "sim", str(self.net), "--slow-switches", *flags]
        self.log = self.dir / "simulator.log"

    def __enter__(self) -> Self:
        with self.log.open("w") as log:
            pipe = subprocess.PIPE
            self.sim = subprocess.Popen(self.argv, env=self.env, stdin=pipe, stdout=log, stderr=log, text=True)
        until(lambda: "simulator ready" in self.log.read_text() or self.sim.poll() is not None)
        if self.sim.poll() is not None:
            raise SystemExit(self.log.read_text())
        return self

    def drops(self) -> int:
        """How many SMPs have found a VL15 buffer full so far."""

        def answers() -> list[str]:
            return re.findall(r"dropped: (\d+)\n", self.log.read_text())

        before = len(answers())
        self.console("Drops")
        until(lambda: len(answers()) > before)
        return int(answers()[-1])

    def check_links(self, manager: str) -> None:
        if self.inactive_links():
            raise SystemExit(f"{manager} left links down")

    def check_tables(self, manager: str) -> None:
        figures = self.routes().judge(patterns=1)
        if figures["lost"] or figures["bad_lids"] or not figures["host_ports"]:
            raise SystemExit(f"{manager} left routes broken: {figures}")


@dataclass
class Manager:
    name: str
    opensm_flags: list[str] | None = None

    def once(self, lab: Lab) -> list[str]:
        if self.opensm_flags is None:
            return [str(FABTOP), "sweep", "--sm"]
        return list(lab.opensm("-o", *self.opensm_flags))

    def start(self, lab: Lab) -> None:
        """Starts it for good, with no sweeps on a timer, and waits until the fabric is up."""
        if self.opensm_flags is None:
            (lab.dir / "quiet.toml").write_text(NO_TIMERS)
            lab.start(FABTOP, "daemon", "--sm", "--config", "quiet.toml", log="sent")
            until(lambda: "configured the fabric" in (lab.dir / "child0.err").read_text(errors="replace"))
            time.sleep(FIRST_COUNTERS_SECONDS)
        else:
            lab.start(*lab.opensm(*self.opensm_flags, "-d2", "-s", "0"), log="sent")
            log = lab.dir / "opensm.log"
            until(lambda: log.exists() and "SUBNET UP" in log.read_text(errors="replace"))
            time.sleep(QUIET_SECONDS)


def ftree(maxsmps: int) -> Manager:
    return Manager(f"OpenSM -R ftree --maxsmps {maxsmps}", ["-R", "ftree", "--maxsmps", str(maxsmps)])


def count_smps(log: str) -> int:
    return sum(line.startswith(("81 ", "01 ")) for line in log.splitlines())


def bring_up(lab: SlowLab, manager: Manager, give_up_on_a_drop: bool = False) -> Run:
    began = time.perf_counter()
    child = lab.start(*manager.once(lab), log="sent")
    while give_up_on_a_drop and child.poll() is None:
        if lab.drops():
            child.kill()
    status = child.wait()
    run = Run(time.perf_counter() - began, count_smps((lab.dir / "sent").read_text()), lab.drops())
    if status and not (give_up_on_a_drop and run.drops):
        raise SystemExit(f"{manager.name} ended with {status}")
    return run


def fastest_safe(fabric: str, flags: list[str]) -> Manager:
    """Tries ever more SMPs in flight, until one is dropped."""
    seconds = {}
    for maxsmps in MAXSMPS:
        with SlowLab(fabric, flags) as lab:
            run = bring_up(lab, ftree(maxsmps), give_up_on_a_drop=True)
        print(f"trying --maxsmps {maxsmps}: {'drops SMPs' if run.drops else run}", flush=True)
        if run.drops:
            break
        seconds[maxsmps] = run.seconds
    if not seconds:
        raise SystemExit("OpenSM drops SMPs even at its default")
    return ftree(min(seconds, key=seconds.__getitem__))


def bring_ups(fabric: str, flags: list[str], manager: Manager) -> Iterator[Run]:
    for turn in range(ROUNDS):
        with SlowLab(fabric, flags) as lab:
            run = bring_up(lab, manager)
            lab.check_links(manager.name)
            # Reading the tables takes longer than writing them.
            if turn == 0:
                lab.check_tables(manager.name)
        yield run


def pull(lab: SlowLab, cable: str) -> Run:
    """The time is that from the pull to the last write of a table."""
    drops_before = lab.drops()
    with (lab.dir / "sent").open() as log:
        log.read()
        began = time.perf_counter()
        print(f"Unlink {cable}", file=lab.sim.stdin, flush=True)
        sent = ""
        last_sent = last_write = began
        while time.perf_counter() < last_sent + (ROUTING_SECONDS if last_write == began else QUIET_SECONDS):
            if text := log.read():
                sent += text
                last_sent = time.perf_counter()
                if SET_TABLE in text:
                    last_write = last_sent
            time.sleep(0.001)
    if last_write == began:
        raise SystemExit("no table was written")
    return Run(last_write - began, count_smps(sent), lab.drops() - drops_before)


def repairs(fabric: str, flags: list[str], manager: Manager) -> Iterator[Run]:
    """Each cable leads from a leaf to a spine, and is put back before the next is pulled. The last stays out."""
    with SlowLab(fabric, flags) as lab:
        manager.start(lab)
        routes = Routes.parse(lab.run("ibnetdiscover").stdout, "")
        leaves = sorted({routes.cables[host][0] for host in routes.host_lids})
        for turn in range(ROUNDS):
            leaf = leaves[(turn + 1) * len(leaves) // (ROUNDS + 1)]
            uplink = min(port for (node, port), (peer, _) in routes.cables.items() if node == leaf and peer[0] == "S")
            cable = f'"{leaf}"[{uplink}]'
            yield pull(lab, cable)
            if turn < ROUNDS - 1:
                lab.console(f"ReLink {cable}")
                wait_for_quiet(lab)
        lab.check_links(manager.name)
        lab.check_tables(manager.name)


def wait_for_quiet(lab: Lab) -> None:
    log = lab.dir / "sent"
    size = 0
    while size != log.stat().st_size:
        size = log.stat().st_size
        time.sleep(QUIET_SECONDS)


def summary(runs: list[Run]) -> Run:
    """The median, but for the drops, of which none should go unseen."""
    seconds = statistics.median(run.seconds for run in runs)
    return Run(seconds, statistics.median(run.smps for run in runs), max(run.drops for run in runs))


def main() -> None:
    fabric = f"fat-tree3 {int(sys.argv[1]) if len(sys.argv) > 1 else 12}"
    flags = sys.argv[2:]
    peers = [Manager("OpenSM, defaults", []), fastest_safe(fabric, flags)]
    for title, measure in [("bring-up", bring_ups), ("repair", repairs)]:
        ours = summary(list(measure(fabric, flags, Manager("fabtop"))))
        print(f"simulated {title}, fabtop: {ours}", flush=True)
        for peer in peers:
            theirs = summary(list(measure(fabric, flags, peer)))
            print(f"simulated {title}, {peer.name}: {theirs}; {theirs.seconds / ours.seconds:.1f}x", flush=True)


if __name__ == "__main__":
    main()
