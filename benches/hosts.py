#!/usr/bin/env python3
"""How long real hosts' traffic stops, with fabtop and with OpenSM as the manager of one simulated fabric.

    benches/hosts.py [--idle-leaves N] [--rounds N] [CASE...]

It needs what tests/interop/hosts.py needs. Both managers, and all hosts, share one emulated processor.
"""

import argparse
import os
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
os.environ.setdefault("FABTOP", str(ROOT / "target/release/fabtop"))
sys.path.insert(0, str(ROOT / "tests/interop"))

import outages
from cluster import SPINES, UPLINKS, Cluster
from outages import Fabtop, Manager, OpenSm, Outage, Outages, bring_up

PACKET_INTERVAL_MS = 5

Case = Callable[[Cluster, type[Manager]], list[Outages]]


def cable(cluster: Cluster, kind: type[Manager]) -> list[Outages]:
    master = bring_up(cluster, kind)
    return [outages.pull_cable(master, uplink) for uplink in UPLINKS]


def drain(cluster: Cluster, kind: type[Manager]) -> list[Outages]:
    return [outages.drain_spine(bring_up(cluster, kind), SPINES[0])]


def restart(cluster: Cluster, kind: type[Manager]) -> list[Outages]:
    return [outages.restart(bring_up(cluster, kind), "TERM")]


def crash(cluster: Cluster, kind: type[Manager]) -> list[Outages]:
    return [outages.restart(bring_up(cluster, kind), "KILL")]


def failover(cluster: Cluster, kind: type[Manager]) -> list[Outages]:
    return [outages.fail_over(bring_up(cluster, kind, priority=1))]


def takeover(cluster: Cluster, kind: type[Manager]) -> list[Outages]:
    """`kind` takes the fabric from the other manager."""
    found, _ = outages.take_over(bring_up(cluster, OpenSm if kind is Fabtop else Fabtop), kind)
    return [found]


CASES: dict[str, Case] = {case.__name__: case for case in [cable, drain, restart, crash, failover, takeover]}


def summary(rounds: list[list[Outage]]) -> str:
    """Medians over the rounds: of the longest stop in a round, and of all that it lost."""
    stop = statistics.median(max(outage.stopped_ms for outage in found) for found in rounds)
    lost = statistics.median(sum(outage.lost for outage in found) for found in rounds)
    return f"{stop:.0f} ms, {lost:.0f} lost"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument(
        "--idle-leaves", type=int, default=0, help="each adds 24 adapters that only the manager talks to"
    )
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if not set(arguments.cases) <= set(CASES):
        parser.error(f"the cases are {', '.join(CASES)}")

    print("| Case | Manager | Unicast | Multicast | TCP |\n|---|---|---|---|---|")
    with Cluster(arguments.idle_leaves, PACKET_INTERVAL_MS) as cluster:
        for name in arguments.cases or CASES:
            results = defaultdict(list)
            # They take turns, so that both meet the same load on the machine.
            for kind in [Fabtop, OpenSm] * arguments.rounds:
                results[kind].append(CASES[name](cluster, kind))
                print(name, kind.NAME, results[kind][-1], file=sys.stderr, flush=True)
            for kind, rounds in results.items():
                unicast = summary([[one.unicast for one in found] for found in rounds])
                multicast = summary([[one.multicast for one in found] for found in rounds])
                stall = statistics.median(max(one.streams.longest_gap_ms for one in found) for found in rounds)
                print(f"| {name} | {kind.NAME} | {unicast} | {multicast} | {stall:.0f} ms |", flush=True)


if __name__ == "__main__":
    main()
