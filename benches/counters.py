#!/usr/bin/env python3
"""Reading counters on ibsim.

    benches/counters.py [one-shot] [round]

`one-shot` times `fabtop counters --json` beside `ibqueryerrors --skip-sl --counters`, with 5,488 hosts.
`round` times a daemon's round of 12,000 ports, beside the rate of `mad-flood smp`.
"""

import json
import re
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

from peers import FABTOP, Lab, flood, until

ONE_SHOT_RADIX = 28
ADDRESS, PORTS, INTERVAL, ROUNDS = "127.0.0.1:19315", 12_000, 5, 5
SETTINGS = f"counters.interval = '{INTERVAL}s'\nsweep.interval = '1h'\n"


def last_round() -> tuple[int, float]:
    """Its number and its seconds."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{ADDRESS}/metrics") as answer:
        text = answer.read().decode()
    seconds = re.findall(r'collector_duration_seconds\{collector="switch"\} (\S+)', text)[0]
    return int(re.findall(r"^fabtop_rounds_total (\d+)", text, re.MULTILINE)[0]), float(seconds)


def await_end_of_round(log: Path) -> None:
    """Until packets have been sent, and then none for a second."""
    size = log.stat().st_size
    until(lambda: log.stat().st_size > size)
    while size < (size := log.stat().st_size):
        time.sleep(1)


def ports_read_by_fabtop(output: str) -> int:
    ports = json.loads(output)["ports"]
    needed = ("PortXmitData", "SymbolErrorCounter", "PortXmitWait")
    read = (port for port in ports if port["status"] == "fresh" and None not in map(port["counters"].get, needed))
    return len({(port["guid"], port["port"]) for port in read})


def ports_read_by_ibqueryerrors(output: str) -> int:
    """It also reads port 0 of each switch, which has no cable."""
    return len(set(re.findall(r"GUID (0x[0-9a-f]+) port ([1-9]\d*):.*\[PortXmitData ==", output)))


def timed(lab: Lab, command: list[str], ports_read: Callable[[str], int], ports: int) -> float:
    """The output goes to a file, so that neither program waits for this script."""
    output = lab.dir / "output"
    with output.open("w") as file:
        began = time.perf_counter()
        done = subprocess.run(
            command, env=lab.client_env(), cwd=lab.dir, stdout=file, stderr=subprocess.PIPE, text=True, check=False
        )
        seconds = time.perf_counter() - began
    if done.returncode:
        raise SystemExit(f"{command[0]} ended with {done.returncode}: {done.stderr}")
    if (read := ports_read(output.read_text())) != ports:
        raise SystemExit(f"{command[0]} read {read} of {ports} ports")
    return seconds


def one_shot() -> None:
    hosts = ONE_SHOT_RADIX**3 // 4
    ports = 6 * hosts
    our_times, their_times = [], []
    with Lab(f"fat-tree3 {ONE_SHOT_RADIX}", tap=False) as lab:
        lab.run(FABTOP, "sweep", "--sm").check_returncode()
        for _ in range(ROUNDS):
            our_times.append(timed(lab, [str(FABTOP), "counters", "--json"], ports_read_by_fabtop, ports))
            peer = ["ibqueryerrors", "--skip-sl", "--counters"]
            their_times.append(timed(lab, peer, ports_read_by_ibqueryerrors, ports))
    ours, theirs = statistics.median(our_times), statistics.median(their_times)
    print(f"{ports} ports of {hosts} hosts: ibqueryerrors {theirs:.2f} s, fabtop {ours:.2f} s", end="")
    print(f", {theirs / ours:.2f}x (target 1.5x)")


def daemon_round() -> None:
    with Lab("fat-tree3 20") as lab:
        lab.run(FABTOP, "sweep", "--sm").check_returncode()
        floods = [flood(lab, "smp", 50_000) for _ in range(ROUNDS)]
        (lab.dir / "rounds.toml").write_text(SETTINGS)
        lab.start(FABTOP, "daemon", "--config", "rounds.toml", "--metrics", ADDRESS, log="sent")
        # The first rounds also ask each agent what it offers.
        time.sleep(3 * INTERVAL)
        await_end_of_round(lab.dir / "sent")
        first, before, rounds = last_round()[0], len(lab.sent("sent")), []
        for _ in range(ROUNDS):
            await_end_of_round(lab.dir / "sent")
            rounds.append(last_round())
        packets = (len(lab.sent("sent")) - before) / (rounds[-1][0] - first)
    theirs, seconds = statistics.median(floods), statistics.median(seconds for _, seconds in rounds)
    print(f"a round takes {seconds:.3f} s and {packets / PORTS:.2f} packets a port (target 2 at most)")
    print(
        f"mad-flood smp {theirs:.0f}/s, fabtop {packets / seconds:.0f}/s, {packets / seconds / theirs:.2f}x (target 0.5x)"
    )


if __name__ == "__main__":
    PARTS = {"one-shot": one_shot, "round": daemon_round}
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
