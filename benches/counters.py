#!/usr/bin/env python3
"""A round of counters on ibsim with 12,000 ports, with the cap lifted, beside the rate of `mad-flood smp`."""

import re
import statistics
import time
import urllib.request
from pathlib import Path

from peers import FABTOP, Lab, flood, until

ADDRESS, PORTS, INTERVAL, ROUNDS = "127.0.0.1:19315", 12_000, 5, 5
SETTINGS = f"counters = {{ packets_per_second = 0, interval = '{INTERVAL}s' }}\nsweep.interval = '1h'\n"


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


def main() -> None:
    with Lab("fat-tree3 20") as lab:
        lab.run(FABTOP, "sweep", "--sm").check_returncode()
        floods = [flood(lab, "smp", 50_000) for _ in range(ROUNDS)]
        (lab.dir / "free.toml").write_text(SETTINGS)
        lab.start(FABTOP, "daemon", "--config", "free.toml", "--metrics", ADDRESS, log="sent")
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
    main()
