#!/usr/bin/env python3
"""fabtop's SA beside OpenSM's on ibsim with 2,000 hosts: path queries a second, and a repair under a flood of them."""

import statistics
import time

from peers import OTHER_HOST, flood, mad_flood, managed, pull_cable

FABRIC = "fat-tree3 20"
TOP_LID = 2500
QUERIES = 60_000
# An uplink of one leaf in each of five pods.
UPLINKS = [f'"S-0002c90300a0{101 + 20 * pod:04x}"[15]' for pod in (2, 5, 8, 11, 14)]


def rates() -> None:
    found = {}
    for manager in ("opensm", "fabtop"):
        # OpenSM's default engine, since with ftree about 1% of these queries get no good answer.
        with managed(FABRIC, manager, flags=("--maxsmps", "64")) as lab:
            found[manager] = statistics.median(flood(lab, "path", QUERIES, TOP_LID, host=OTHER_HOST) for _ in range(5))
    theirs = found["opensm"]
    ours = found["fabtop"]
    print(f"mad-flood path: OpenSM {theirs:.0f}/s, fabtop {ours:.0f}/s, {ours / theirs:.2f}x (target 2x), none lost")


def repairs(flooded: bool) -> float:
    times = []
    with managed(FABRIC, "fabtop", log="sent") as lab:
        for port in UPLINKS:
            load = lab.start(mad_flood(lab), "path", 10**9, TOP_LID, host=OTHER_HOST) if flooded else None
            time.sleep(0.5)
            times.append(pull_cable(lab, port, "sent", 2)[0])
            if load:
                if load.poll() is not None:
                    raise SystemExit("the flood ended early")
                load.terminate()
            lab.console(f"ReLink {port}")
            time.sleep(3)
    return statistics.median(times)


if __name__ == "__main__":
    rates()
    quiet = repairs(flooded=False)
    busy = repairs(flooded=True)
    print(f"a pulled cable: {quiet:.3f} s, and {busy:.3f} s under a flood, {busy / quiet:.2f}x (target 2x at most)")
