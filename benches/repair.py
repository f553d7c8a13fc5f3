#!/usr/bin/env python3
"""How soon fabtop and `opensm -R ftree` repair a three-level fat tree on ibsim.

    benches/repair.py [RADIX [ROUNDS [MANAGER...]]]

RADIX 20, the default, has 2,000 hosts, and 36 has 11,664. Each fault hits the whole fabric, and is then undone.
"""

import re
import statistics
import sys
import time
from collections import defaultdict

from peers import TABLE_WRITES, Lab, managed, until
from replay import Replay

Figures = dict[str, float]
# A manager has finished once it has had the time to see a change, and then used no processor for so long.
QUIET_SECONDS = 1.0


def named(lab: Lab, name: str) -> str:
    return str(re.findall(rf'^Switch\t\d+ "(\S+)"\s+# "{name}"', lab.net.read_text(), re.MULTILINE)[0])


def await_quiet(lab: Lab, log_size: int) -> None:
    """Until the manager has written a table, and has come to rest."""

    def busy_ticks() -> int:
        with open(f"/proc/{lab.children[0].pid}/stat") as stat:
            return sum(map(int, stat.read().rsplit(")", 1)[1].split()[11:13]))

    def is_at_rest() -> bool:
        before = busy_ticks()
        time.sleep(QUIET_SECONDS)
        return busy_ticks() - before <= 2

    until(lambda: (lab.dir / TABLE_WRITES).stat().st_size > log_size)
    until(is_at_rest)


def repaired(lab: Lab, replay: Replay, switch: str, port: int | None) -> Figures:
    """Pulls the cable at a port, or with no port all of a switch's, and puts them back."""
    target = f'"{switch}"' if port is None else f'"{switch}"[{port}]'
    broken = replay.cut(end for end in replay.cables if end[0] == switch and port in (None, end[1]))
    with (lab.dir / "sent").open() as sent:
        sent.seek(0, 2)
        began = time.monotonic()
        print(f"Unlink {target}", file=lab.sim.stdin, flush=True)
        await_quiet(lab, replay.read_up_to)
        smps = sum(line.startswith(("81 ", "01 ")) for line in sent)
    writes = replay.catch_up()
    if any(map(replay.is_lost, broken)):
        raise SystemExit("routes were left broken")
    figures = {
        "seconds to the last write": writes[-1].seconds - began,
        "seconds until every pair has a route": replay.last_mending(writes) - began,
        "SMPs": smps,
    }
    lab.console(f"ReLink {target}")
    await_quiet(lab, replay.read_up_to)
    replay.cut([])
    replay.catch_up()
    return figures


def measure(manager: str, radix: int, rounds: int) -> dict[str, list[Figures]]:
    figures = defaultdict(list)
    with managed(f"fat-tree3 {radix}", manager, log="sent") as lab:
        replay = Replay(lab, lab.dir / TABLE_WRITES)
        # Each round has another pod, so that no cable is taken to flap.
        for pod in range(2, 2 + rounds):
            leaf = named(lab, f"leaf{pod:02}-01")
            spine = named(lab, f"spine{pod:02}-03")
            figures["leaf to spine"].append(repaired(lab, replay, leaf, radix - 2))
            if radix <= 20:
                figures["spine to core"].append(repaired(lab, replay, spine, radix - 2))
            figures["a spine loses power"].append(repaired(lab, replay, spine, None))
    return figures


def main() -> None:
    radix = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    rounds = int(sys.argv[2]) if len(sys.argv) > 2 else 3
    runs = {manager: measure(manager, radix, rounds) for manager in sys.argv[3:] or ("opensm", "fabtop")}
    for fault, (names, *_) in next(iter(runs.values())).items():
        for name in names:
            medians = {manager: statistics.median(each[name] for each in run[fault]) for manager, run in runs.items()}
            line = ", ".join(f"{manager} {median:.6g}" for manager, median in medians.items())
            ratio = f", {medians['opensm'] / medians['fabtop']:.1f}x" if len(medians) == 2 else ""
            print(f"{radix**3 // 4} hosts, {fault}, {name}: {line}{ratio}", flush=True)


if __name__ == "__main__":
    main()
