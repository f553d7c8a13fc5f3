#!/usr/bin/env python3
"""fabtop's subnet manager beside OpenSM on ibsim.

    benches/routing.py [quality] [rails] [bring-up] [large] [scale]

quality    the routes of each of OpenSM's engines and of fabtop; the .topo files are read from ../shared/fabrics
rails      the same for rings and all-to-all within rails
bring-up   from cold, 2,000 hosts
large      from cold, 11,664 hosts, with the time for routing alone
scale      fabtop alone on its own simulator, up to 39,366 hosts
"""

import json
import re
import statistics
import subprocess
import sys
import time
from tempfile import TemporaryFile
from typing import Any

from collectives import Collectives
from peers import FABTOP, FTREE, ROOT, Lab, peak_megabytes

SHAPES = ["fat-tree2 36", "fat-tree3 12", "fat-tree3 12 --cut 5", "dragonfly-plus 7 12", "torus 5 5 5 4"]
FILES = ["loginoff-fdr10", "psmn-x5-qdr", "topograph-ndr", "selene-storage-hdr", "selene-compute-hdr"]
FABRICS = {shape: shape for shape in [*SHAPES, "random 100 6 6"]}
FABRICS |= {name: str(ROOT.parent / "shared" / "fabrics" / f"{name}.topo") for name in FILES}
RAILS = ["rails 4 32 8 2", "rails 4 32 8 2 --cut 2", "rails 8 32 8", "rails 8 32 8 --cut 1", "rails 8 32 8 --cut 5"]
RAIL_FABRICS = {shape: shape for shape in RAILS} | {name: FABRICS[name] for name in (FILES[2], FILES[4])}
ENGINES = ["minhop", "updn", "ftree", "nue", "dfsssp"]
TIMEOUT_SECONDS = 90


def rated(fabric: str, engine: str | None, collectives: bool = False) -> dict[str, float] | None:
    """None if it takes too long or loses a route."""
    with Lab(fabric) as lab:
        try:
            argv = lab.opensm("-o", "-R", engine, "--maxsmps", "64") if engine else [FABTOP, "sweep", "--sm"]
            lab.run(*argv, timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            return None
        routes = lab.routes()
        figures = routes.judge()
        if figures["lost"]:
            return None
        return figures | Collectives(routes, lab.net.read_text()).figures() if collectives else figures


def judged(fabric: str, engine: str | None) -> dict[str, float] | None:
    """None also if it has a credit loop."""
    figures = rated(fabric, engine)
    return figures if figures and not figures["credit_loop"] else None


def rails() -> None:
    for name, fabric in RAIL_FABRICS.items():
        ours = rated(fabric, None, collectives=True)
        if not ours or ours["credit_loop"]:
            raise SystemExit(f"fabtop failed on {name}")
        theirs = {engine: figures for engine in ENGINES if (figures := rated(fabric, engine, collectives=True))}
        loop_free = {engine: figures for engine, figures in theirs.items() if not figures["credit_loop"]}
        for pattern in ("rings", "in steps", "at once"):
            best, engine = max((figures[pattern], engine) for engine, figures in (loop_free or theirs).items())
            peer = f"{best:.3f} ({engine}{'' if loop_free else ', with a credit loop'})"
            print(
                f"{name}, {pattern}: fabtop {ours[pattern]:.3f}, OpenSM {peer}, {ours[pattern] / best:.2f}x", flush=True
            )


def quality() -> None:
    for name, fabric in FABRICS.items():
        ours = judged(fabric, None)
        theirs = {engine: figures for engine in ENGINES if (figures := judged(fabric, engine))}
        if not ours:
            raise SystemExit(f"fabtop failed on {name}")
        line = f"{name}: fabtop {ours['bandwidth']}, {ours['max_load']}"
        if theirs:
            best = max(theirs, key=lambda engine: theirs[engine]["bandwidth"])
            bandwidth = theirs[best]["bandwidth"]
            load = min(figures["max_load"] for figures in theirs.values())
            line += f"; OpenSM {bandwidth} ({best}), {load}"
            line += f"; bandwidth {ours['bandwidth'] / bandwidth:.3f}x, max_load {ours['max_load'] / load:.2f}x"
        print(line, flush=True)


def opensm_routing_seconds(log: str) -> float:
    """How long OpenSM took to give out LIDs and to route, from its log."""

    def when(text: str) -> float:
        hour, minute, second, micros = map(int, re.findall(rf"(\d+):(\d+):(\d+) (\d+) .*{text}", log)[0])
        return hour * 3600 + minute * 60 + second + micros / 1e6

    return (when("tables configured") - when("Entering MASTER state")) % 86400


def fabtop_routing_seconds(sweep: dict[str, Any]) -> float:
    """How long fabtop took to give out LIDs and to route, from its report of a sweep."""
    return float(sum(stage["seconds"] for stage in sweep["stages"] if stage["stage"] in ("assign_lids", "route")))


def cold(fabric: str, manager: str) -> dict[str, float]:
    with Lab(fabric) as lab:
        argv = lab.opensm("-o", *FTREE) if manager == "opensm" else [str(FABTOP), "sweep", "--sm", "--json"]
        began = time.perf_counter()
        memory = peak_megabytes(lab.start(*argv, log="sent"))
        seconds = time.perf_counter() - began
        if manager == "opensm":
            routing = opensm_routing_seconds((lab.dir / "opensm.log").read_text())
        else:
            routing = fabtop_routing_seconds(json.loads((lab.dir / "child0.out").read_text()))
        if lab.inactive_links():
            raise SystemExit(f"{manager} left links down")
        return {"seconds": seconds, "packets": len(lab.sent("sent")), "MB": memory, "routing seconds": routing}


def compare(title: str, runs: list[list[dict[str, float]]]) -> None:
    for name in runs[0][0]:
        theirs = statistics.median(opensm[name] for opensm, _ in runs)
        ours = statistics.median(fabtop[name] for _, fabtop in runs)
        print(f"{title}, {name}: OpenSM {theirs:.6g}, fabtop {ours:.6g}, {theirs / ours:.2f}x", flush=True)


def bring_up(fabric: str, rounds: int) -> None:
    compare(fabric, [[cold(fabric, manager) for manager in ("opensm", "fabtop")] for _ in range(rounds)])


def scale() -> None:
    for radix in (28, 36, 44, 54):
        with TemporaryFile() as output:
            argv = [str(FABTOP), "sweep", "--json", "--sim", f"fat-tree3:{radix}"]
            memory = peak_megabytes(subprocess.Popen(argv, stdout=output))
            output.seek(0)
            sweep = json.load(output)
        switches = sweep["fabric"]["switches"]
        hosts = sweep["fabric"]["hosts"]
        seconds = fabtop_routing_seconds(sweep)
        entries = switches * (switches + hosts)
        each = f"{seconds * 1e9 / entries:.1f} ns and {memory * 2**20 / entries:.1f} bytes an entry"
        print(f"{hosts} hosts: sweep {sweep['seconds']:.1f} s, routes {seconds:.2f} s, {memory:.0f} MB; {each}")


PARTS = {
    "quality": quality,
    "rails": rails,
    "bring-up": lambda: bring_up("fat-tree3 20", 5),
    "large": lambda: bring_up("fat-tree3 36", 3),
    "scale": scale,
}

if __name__ == "__main__":
    if not PARTS.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
