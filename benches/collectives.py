"""Rates routes by what GPU clusters send: rings and all-to-all, on every rail at once. 1 is ideal.

It shares no code with fabtop. A rail is the adapters that have one device name.
"""

import random
import re
import statistics
from collections import Counter, defaultdict

from peers import Routes

Port = tuple[str, int]
Path = list[Port]

HOSTS_PER_RING = 16
PLACEMENTS = 20


def rails_of(topology: str) -> list[list[Port]]:
    """Each rail's adapters, by their hosts' names. Hosts that lack a rail take no part."""
    hosts: dict[str, dict[int, Port]] = defaultdict(dict)
    for node, host, kind, number in re.findall(
        r'^Ca\s+\d+ "(\S+)"\s+# "(\S+) (mlx5_|HCA-)(\d+)"', topology, re.MULTILINE
    ):
        # The driver's HCA-1 is mlx5_0.
        hosts[host][int(number) - (kind == "HCA-")] = (node, 1)
    devices = Counter(tuple(sorted(adapters)) for adapters in hosts.values()).most_common(1)[0][0]
    whole = [hosts[name] for name in sorted(hosts) if tuple(sorted(hosts[name])) == devices]
    return [[host[device] for host in whole] for device in devices]


class Collectives:
    def __init__(self, routes: Routes, topology: str) -> None:
        self.routes = routes
        self.rails = rails_of(topology)
        self.hosts = len(self.rails[0])
        self.known_paths: dict[tuple[str, Port], Path] = {}

    def path(self, sender: Port, receiver: Port) -> Path:
        leaf = self.routes.cables[sender][0]
        if (leaf, receiver) not in self.known_paths:
            path = self.routes.walk(leaf, self.routes.host_lids[receiver], receiver)
            if path is None:
                raise SystemExit("a route is lost")
            self.known_paths[leaf, receiver] = path
        return self.known_paths[leaf, receiver]

    def shares(self, pairs: list[tuple[int, int]]) -> list[list[float]]:
        """By rail, the share of line rate of each pair of hosts. A flow gets what its busiest channel gives."""
        flows = [[self.path(rail[a], rail[b]) for a, b in pairs] for rail in self.rails]
        busy = Counter(channel for rail in flows for flow in rail for channel in flow)
        return [[1 / max((busy[channel] for channel in flow), default=1) for flow in rail] for rail in flows]

    def rings(self) -> float:
        """Jobs on random hosts fill the cluster. A ring runs in the order of the names, as fast as its slowest flow."""
        rng = random.Random(1)
        rates = []
        for _ in range(PLACEMENTS):
            hosts = rng.sample(range(self.hosts), self.hosts - self.hosts % HOSTS_PER_RING)
            starts = range(0, len(hosts), HOSTS_PER_RING)
            jobs = [sorted(hosts[start : start + HOSTS_PER_RING]) for start in starts]
            pairs = [pair for job in jobs for pair in zip(job, job[1:] + job[:1])]
            rates += [min(rail[start : start + HOSTS_PER_RING]) for rail in self.shares(pairs) for start in starts]
        return statistics.fmean(rates)

    def all_to_all_in_steps(self) -> float:
        """One job has all hosts. In step n each sends to the nth after it. The mean over all flows."""
        steps = ([(host, (host + n) % self.hosts) for host in range(self.hosts)] for n in range(1, self.hosts))
        return statistics.fmean(share for pairs in steps for rail in self.shares(pairs) for share in rail)

    def all_to_all_at_once(self) -> float:
        """The same flows all run together, and the job waits for the busiest channel."""
        pairs = ((a, b) for rail in self.rails for a in rail for b in rail if a != b)
        busy = Counter(channel for a, b in pairs for channel in self.path(a, b))
        return min(1, (self.hosts - 1) / max(busy.values()))

    def figures(self) -> dict[str, float]:
        return {"rings": self.rings(), "in steps": self.all_to_all_in_steps(), "at once": self.all_to_all_at_once()}
