"""What happens to running traffic when the fabric or its manager changes. hosts.py and benches/hosts.py share it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cluster import FIRST_LEAF_GUID, FIRST_SM, HOSTS, SECOND_SM, SPINES, UPLINKS, Cluster, Node, route
from guest import Job, until

# Each host exchanges datagrams with one on another leaf.
UNICAST = [f"udp,{route(host, HOSTS[(index + 4) % len(HOSTS)])}" for index, host in enumerate(HOSTS)]
MULTICAST = [f"udp,{route(HOSTS[2], HOSTS[5], '239.0.0.1')}", f"udp,{route(HOSTS[6], HOSTS[3], '239.0.0.2')}"]
# These share their pairs with datagrams. IPoIB repeats a failed path query only for a further packet, and TCP sends none
# while its last is still queued, so after ClientReregister a stream that is alone can stall under any manager.
STREAMS = [f"tcp,{route(HOSTS[2], HOSTS[6])}", f"tcp,{route(HOSTS[7], HOSTS[3])}"]
FLOWS = UNICAST + MULTICAST + STREAMS
# It has the senders or the receivers of all three kinds, and no manager.
LEAF = "leaf001"
# For whatever a manager does after it has announced that the subnet is up.
AFTERMATH_SECONDS = 1


@dataclass
class Outage:
    """Of one kind of flow."""

    lost: int
    repeated: int
    # The time for which the flow that lost most was sending in vain.
    stopped_ms: int
    # The longest time without an arrival on any one flow. A busy machine adds to it.
    longest_gap_ms: int


@dataclass
class Outages:
    unicast: Outage
    multicast: Outage
    streams: Outage


def measure(cluster: Cluster, change: Callable[[], object]) -> Outages:
    """Fails unless every flow arrives before the change and again after it."""
    flows = cluster.start(f"/usr/bin/nice -n -10 traffic flows {cluster.packet_interval_ms} {' '.join(FLOWS)}")
    try:
        flows.await_log("ready")
        change()
        cluster.sleep(AFTERMATH_SECONDS)
    finally:
        status = flows.stop()
    if status != 0:
        raise AssertionError(flows.log())
    tallies = {tally["name"]: tally for tally in map(json.loads, flows.output().splitlines())}

    def outage(names: list[str]) -> Outage:
        return Outage(
            lost=sum(tallies[name]["lost"] for name in names),
            repeated=sum(tallies[name]["repeated"] for name in names),
            stopped_ms=max(tallies[name]["lost"] for name in names) * cluster.packet_interval_ms,
            longest_gap_ms=max(tallies[name]["longest_gap_ms"] for name in names),
        )

    return Outages(outage(UNICAST), outage(MULTICAST), outage(STREAMS))


class Manager:
    """A subnet manager that runs in the guest, with its default settings apart from the priority."""

    NAME: str
    # What its log says when it has configured the fabric, and when it stands by.
    SUBNET_UP: str
    STANDING_BY: str

    def __init__(self, cluster: Cluster, node: Node, priority: int = 0) -> None:
        self.cluster = cluster
        self.node = node
        self.priority = priority
        self.job = self.start()

    def start(self) -> Job:
        raise NotImplementedError

    def drain(self, spine: str) -> None:
        """Returns once no route uses the spine."""
        raise NotImplementedError

    def undrain(self, spine: str) -> None:
        raise NotImplementedError

    def await_mastery(self) -> None:
        self.job.await_log(self.SUBNET_UP)

    def await_standby(self) -> None:
        self.job.await_log(self.STANDING_BY)


class Fabtop(Manager):
    NAME = "fabtop"
    SUBNET_UP = "configured the fabric"
    STANDING_BY = "now standby"

    def start(self) -> Job:
        return self.cluster.start_fabtop(self.node, f"--priority {self.priority}")

    def drain(self, spine: str) -> None:
        self.cluster.attached(self.node, f"port drain {spine} --yes")

    def undrain(self, spine: str) -> None:
        self.cluster.attached(self.node, f"port undrain {spine} --yes")


class OpenSm(Manager):
    NAME = "OpenSM"
    SUBNET_UP = "SUBNET UP"
    STANDING_BY = "Entering STANDBY"
    WEIGHTS = "/tmp/hop-weights"
    # A standby would wait 40 s for a dead master. No traffic stops meanwhile, so a shorter wait only saves time.
    CONFIG = f"hop_weights_file {WEIGHTS}\nsminfo_polling_timeout 1000\n"

    def start(self) -> Job:
        self.cluster.write(self.WEIGHTS, "")
        self.cluster.write("/tmp/opensm.conf", self.CONFIG)
        return self.cluster.start_opensm(self.node, f"--config /tmp/opensm.conf --priority {self.priority}")

    def drain(self, spine: str) -> None:
        """It has no drain. The nearest thing is a high cost for each leaf's way to the spine."""
        port = UPLINKS[SPINES.index(spine)]
        self.reroute("".join(f"{FIRST_LEAF_GUID + leaf:#x} {port} 50\n" for leaf in range(self.cluster.leaves)))

    def undrain(self, spine: str) -> None:
        self.reroute("")

    def reroute(self, weights: str) -> None:
        sweeps = self.job.log().count(self.SUBNET_UP)
        self.cluster.write(self.WEIGHTS, weights)
        self.job.signal("HUP")
        self.job.await_log(self.SUBNET_UP, sweeps + 1)


def bring_up(cluster: Cluster, kind: type[Manager], priority: int = 0) -> Manager:
    """The only manager, on a fabric whose hosts have all joined."""
    cluster.stop_managers()
    master = kind(cluster, FIRST_SM, priority)
    master.await_mastery()
    cluster.await_carrier()
    cluster.sleep(AFTERMATH_SECONDS)
    return master


def plug_back(cluster: Cluster, switch: str, ports: Sequence[int]) -> None:
    for port in ports:
        cluster.command_simulator(f'ReLink "{switch}"[{port}]')
    until(f"{switch} is back", lambda: all(cluster.port_state(switch, port) == "Active" for port in ports))


def pull_cable(master: Manager, uplink: int) -> Outages:
    cluster = master.cluster
    try:
        return measure(cluster, lambda: cluster.command_simulator(f'Unlink "{LEAF}"[{uplink}]'))
    finally:
        plug_back(cluster, LEAF, [uplink])


def drain_spine(master: Manager, spine: str) -> Outages:
    """Drains it, and then pulls its cables as its repair would."""
    cluster = master.cluster
    ports = range(1, cluster.leaves + 1)

    def take_out() -> None:
        master.drain(spine)
        cluster.sleep(AFTERMATH_SECONDS)
        for port in ports:
            cluster.command_simulator(f'Unlink "{spine}"[{port}]')

    try:
        return measure(cluster, take_out)
    finally:
        plug_back(cluster, spine, ports)
        master.undrain(spine)


def restart(master: Manager, signal: str) -> Outages:
    def stop_and_start() -> None:
        master.job.stop(signal)
        master.job = master.start()
        master.await_mastery()

    return measure(master.cluster, stop_and_start)


def fail_over(master: Manager) -> Outages:
    """Kills the master while a manager of its own kind stands by. The master's priority must be above 0."""
    standby = type(master)(master.cluster, SECOND_SM)
    standby.await_standby()

    def kill() -> None:
        master.job.stop("KILL")
        standby.await_mastery()

    return measure(master.cluster, kill)


def take_over(master: Manager, kind: type[Manager]) -> tuple[Outages, Manager]:
    """Starts a manager with a higher priority at the other port. The old one is ended once it has handed over."""
    successors = []

    def outrank() -> None:
        node = SECOND_SM if master.node == FIRST_SM else FIRST_SM
        successors.append(kind(master.cluster, node, master.priority + 1))
        successors[0].await_mastery()

    outages = measure(master.cluster, outrank)
    master.job.stop()
    return outages, successors[0]
