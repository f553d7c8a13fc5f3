#!/usr/bin/env python3
"""The memory of a daemon that is SM, with counters and history, while `fabtop sim` runs in another process.

    benches/memory.py [--radix 54] [--cables | --no-cables]

The daemon has its shipped defaults, and runs until each port's series of counters is full. At its default pace, the
first pass over the physical layer of so large a fabric takes a quarter of an hour. `--cables` goes on with that pace
lifted until the pass has ended, and `--no-cables` turns the physical layer off.
"""

import argparse
import re
import shutil
import signal
import sqlite3
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from peers import FABTOP, Lab

ADDRESS = "127.0.0.1:19316"
TARGET_MIB = 450
# As `counters/store.rs` shares them out.
CHECKPOINTS_IN_ALL, FEWEST_CHECKPOINTS, MOST_CHECKPOINTS = 2_400_000, 10, 64
LEVEL_RECORDS = 3


class Daemon:
    def __init__(self, lab: Lab, settings: str) -> None:
        self.dir = lab.dir
        self.config = lab.dir / "config.toml"
        self.config.write_text(settings)
        self.began = time.monotonic()
        self.process = lab.start(FABTOP, "daemon", "--sm", "--config", self.config, "--metrics", ADDRESS)

    def mebibytes(self, field: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) / 1024

    def records(self) -> set[int]:
        """The moments of those records in the history that hold counters."""
        for file in self.dir.rglob("history.sqlite"):
            with closing(sqlite3.connect(f"file:{file}?mode=ro", uri=True, timeout=60)) as history:
                if history.execute("SELECT 1 FROM sqlite_master WHERE name = 'records'").fetchone():
                    return {moment for (moment,) in history.execute("SELECT moment FROM records WHERE blocks > 0")}
        return set()

    def watch(self, done: Callable[[], object]) -> list[float]:
        """Its resident memory, each second until then."""
        sizes = []
        while not done():
            if self.process.poll() is not None or time.monotonic() > self.began + 1800:
                raise SystemExit("the daemon has ended or hangs:\n" + (self.dir / "child0.err").read_text()[-1000:])
            sizes.append(self.mebibytes("VmRSS"))
            time.sleep(1)
        return sizes

    def watch_records(self, count: int) -> list[float]:
        earlier, new = self.records(), set[int]()

        def has_enough() -> bool:
            new.update(self.records() - earlier)
            return len(new) >= count

        return self.watch(has_enough)

    def report(self, when: str) -> None:
        level = statistics.median(self.watch_records(LEVEL_RECORDS))
        seconds = time.monotonic() - self.began
        peak = self.mebibytes("VmHWM")
        print(f"{when}, after {seconds:.0f} s: level {level:.0f} MiB, peak {peak:.0f} MiB (target {TARGET_MIB})")

    def prove(self, ports: int, rounds: int) -> None:
        """A scrape takes memory itself, so it comes last."""
        counted = 0
        figures: dict[str, str] = {}
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{ADDRESS}/metrics") as answer:
            for line in answer:
                counted += line.startswith(b"infiniband_") and b"_port_transmit_data_bytes_total{" in line
                if line.startswith((b"fabtop_rounds_total", b"fabtop_phy_link_ends", b"fabtop_masters")):
                    name, value = line.decode().split()
                    figures[name] = value
        done = int(figures["fabtop_rounds_total"])
        cables = figures['fabtop_phy_link_ends{state="measured"}']
        print(f"{done} rounds of {counted} ports, {len(self.records())} records kept, bit errors of {cables} ports")
        if counted != ports or done < rounds or figures["fabtop_masters"] != "1":
            raise SystemExit(f"expected one master, and {rounds} rounds of {ports} ports")


def measure(lab: Lab, ports: int, cables: bool | None) -> None:
    rounds = min(max(CHECKPOINTS_IN_ALL // ports, FEWEST_CHECKPOINTS), MOST_CHECKPOINTS)
    daemon = Daemon(lab, "telemetry.enabled = false\n" if cables is False else "")
    daemon.watch_records(rounds)
    daemon.report("with every series full")
    if cables:
        daemon.config.write_text("telemetry.packets_per_second = 0\n")
        daemon.process.send_signal(signal.SIGHUP)
        daemon.watch(lambda: any(lab.dir.rglob("cables.records")))
        daemon.report("with every cable read")
    daemon.prove(ports, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--radix", type=int, default=54, help="of a three-level fat tree; 54 has 39,366 hosts")
    parser.add_argument("--cables", action=argparse.BooleanOptionalAction)
    arguments = parser.parse_args()
    hosts = arguments.radix**3 // 4
    # It lends only its folder and its environment, so its own fabric does not matter.
    lab = Lab("fat-tree3 4", tap=False)
    pipe = subprocess.PIPE
    command = [str(FABTOP), "sim", f"fat-tree3:{arguments.radix}"]
    with subprocess.Popen(command, env=lab.env, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT) as simulator:
        try:
            if not any(b"simulator ready" in line for line in simulator.stdout or ()):
                raise SystemExit("the simulator did not start")
            measure(lab, 6 * hosts, arguments.cables)
        finally:
            for child in [*lab.children, simulator]:
                child.kill()
                child.wait()
            shutil.rmtree(lab.dir)


if __name__ == "__main__":
    main()
