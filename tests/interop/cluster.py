"""Eight Linux hosts and two subnet managers' ports on a simulated fat tree of four leaves and three spines."""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from guest import Guest, Job, until

LEAVES = 4
PORTS_DOWN = 3
SPINES = ["spine000", "spine001", "spine002"]
UPLINKS = [4, 5, 6]
IDLE_HOSTS_PER_LEAF = 24
FIRST_PORT_GUID = 0x0002_C903_0010_0001
FIRST_LEAF_GUID = 0x0002_C903_00A0_0000
FIRST_SPINE_GUID = 0x0002_C903_00B0_0000


@dataclass(frozen=True)
class Node:
    """An adapter, numbered from 1 along the leaves. As a host, it has a network namespace with the interface ib0."""

    number: int

    @property
    def name(self) -> str:
        return f"node{self.number:05}"

    @property
    def device(self) -> str:
        return f"sim{self.number}"

    @property
    def guid(self) -> str:
        return f"{FIRST_PORT_GUID + 2 * (self.number - 1):#018x}"

    @property
    def leaf_port(self) -> tuple[str, int]:
        leaf, index = divmod(self.number - 1, PORTS_DOWN)
        return f"leaf{leaf:03}", index + 1

    @property
    def ipv6(self) -> str:
        return f"fd00::{self.number}"

    def ipv4(self, network: int = 0) -> str:
        return f"10.{network}.0.{self.number}"

    def inside(self, command: str) -> str:
        return f"nsenter -n/run/netns/{self.name} {command}"


HOSTS = [Node(number) for number in [1, 2, 4, 5, 7, 8, 10, 11]]
FIRST_SM = Node(3)
SECOND_SM = Node(12)
SPARE = Node(6)


def route(sender: Node, receiver: Node, address: str | None = None) -> str:
    """As tests/kernel/traffic.c takes it."""
    return f"{sender.name},{receiver.name},{address or receiver.ipv4()}"


def topology(leaves: int) -> str:
    """As ibnetdiscover writes it. Leaves beyond the usual ones are full of adapters that no kernel drives."""
    records = []
    nodes = map(Node, itertools.count(1))
    for leaf in range(leaves):
        leaf_id = f"S-{FIRST_LEAF_GUID + leaf:016x}"
        port_count = UPLINKS[-1] if leaf < LEAVES else len(UPLINKS) + IDLE_HOSTS_PER_LEAF
        record = f'Switch {port_count} "{leaf_id}" # "leaf{leaf:03}" enhanced port 0 lid 0 lmc 0\n'
        for port in range(1, port_count + 1):
            if port in UPLINKS:
                record += f'[{port}] "S-{FIRST_SPINE_GUID + UPLINKS.index(port):016x}"[{leaf + 1}]\n'
                continue
            node = next(nodes)
            node_id = f"H-{int(node.guid, 16) - 1:016x}"
            record += f'[{port}] "{node_id}"[1]\n'
            records.append(f'Ca 1 "{node_id}" # "{node.name}"\n[1]({node.guid[2:]}) "{leaf_id}"[{port}]\n')
        records.append(record)
    for index, spine in enumerate(SPINES):
        record = f'Switch {leaves} "S-{FIRST_SPINE_GUID + index:016x}" # "{spine}" enhanced port 0 lid 0 lmc 0\n'
        cables = (f'[{leaf + 1}] "S-{FIRST_LEAF_GUID + leaf:016x}"[{UPLINKS[index]}]\n' for leaf in range(leaves))
        records.append(record + "".join(cables))
    return "\n".join(records)


class Cluster(Guest):
    def __init__(self, idle_leaves: int = 0, packet_interval_ms: int = 10) -> None:
        self.packet_interval_ms = packet_interval_ms
        self.leaves = LEAVES + idle_leaves
        super().__init__(topology(self.leaves))
        self.managers: list[Job] = []

    def __enter__(self) -> Self:
        super().__enter__()
        with self.cleanup:
            for node in [FIRST_SM, SECOND_SM, SPARE]:
                self.plug(node)
            for host in HOSTS:
                self.run(f"/usr/bin/ip netns add {host.name}")
                self.boot_host(host)
            self.cleanup = self.cleanup.pop_all()
        return self

    def plug(self, node: Node) -> None:
        self.run(f"echo {node.number} {node.name} >/sys/module/simhca/parameters/plug")

    def unplug(self, node: Node) -> None:
        self.run(f"echo {node.number} >/sys/module/simhca/parameters/unplug")

    def boot_host(self, host: Node) -> None:
        """Powers it on and configures IPoIB, whether or not there is a manager."""
        self.plug(host)
        self.run(f"""
            for interface in /sys/class/net/ib*; do :; done
            /usr/bin/ip link set ${{interface##*/}} netns {host.name} name ib0
        """)
        self.configure(
            host,
            "link set lo up",
            f"address add {host.ipv4()}/24 dev ib0",
            f"address add {host.ipv6}/64 dev ib0 nodad",
            "link set ib0 up",
        )

    def configure(self, host: Node, *commands: str) -> str:
        lines = "\n".join(commands)
        return self.run(f"echo '{lines}' | {host.inside('/usr/bin/ip -json -batch -')}")

    def interface(self, host: Node, name: str = "ib0") -> Any:
        return json.loads(self.configure(host, f"link show {name}"))[0]

    def await_carrier(self, hosts: Iterable[Node] = HOSTS, name: str = "ib0") -> None:
        def is_up(host: Node) -> bool:
            return bool(self.interface(host, name)["operstate"] == "UP")

        for host in hosts:
            until(f"{name} of {host.name} is up", partial(is_up, host))

    def port_file(self, node: Node, name: str) -> str:
        return self.run(f"cat /sys/class/infiniband/{node.device}/ports/1/{name}").strip()

    def lid(self, node: Node) -> int:
        return int(self.port_file(node, "lid"), 16)

    def ping(self, pairs: Iterable[tuple[Node, str]], tries: int = 20, size: int = 56) -> set[tuple[Node, str]]:
        """Those hosts that get an answer from their address. IPoIB keeps only three packets while it asks the SA."""
        pairs = list(pairs)
        loops: dict[Node, str] = defaultdict(str)
        for index, (host, address) in enumerate(pairs):
            once = f"ping -c 1 -W 1 -s {size} {address} >/dev/null 2>&1"
            loops[host] += f"for _ in {'. ' * tries}; do {once} && echo {index} && break; done; "
        # One shell for each host: more would starve the manager of the guest's only processor.
        script = "".join(host.inside(f"sh -c '{loop}' &\n") for host, loop in loops.items())
        return {pairs[int(index)] for index in self.run(script + "wait").split()}

    def start_fabtop(self, node: Node, options: str = "") -> Job:
        files = f"--state-dir /tmp/{node.name} --socket /tmp/{node.name}.socket"
        return self.start_manager(f"fabtop daemon --sm --device {node.device} {files} {options}")

    def start_opensm(self, node: Node, options: str = "") -> Job:
        folder = f"/tmp/{node.name}"
        self.run(f"mkdir -p {folder}")
        files = f"--dump_files_dir {folder} --log_file stderr"
        return self.start_manager(f"env OSM_CACHE_DIR={folder} opensm --guid {node.guid} {files} -d2 {options}")

    def start_manager(self, command: str) -> Job:
        # On a real cluster it would not share a processor with every host.
        self.managers.append(self.start(f"/usr/bin/nice -n -10 {command}"))
        return self.managers[-1]

    def stop_managers(self) -> None:
        """They also forget what they have stored."""
        for manager in self.managers:
            manager.stop("KILL")
        self.managers.clear()
        self.run("rm -rf /tmp/node*")

    def attached(self, node: Node, arguments: str, status: int | None = 0) -> str:
        """Runs a subcommand on the daemon at that node."""
        return self.run(f"fabtop --attach=/tmp/{node.name}.socket {arguments}", status)

    def watch(self, arguments: str, status: int | None = 0) -> str:
        """Runs a subcommand by itself on the spare adapter."""
        return self.run(f"fabtop --device {SPARE.device} --state-dir /tmp/{SPARE.name} {arguments}", status)

    def diagnose(self, command: str) -> str:
        """Runs one of infiniband-diags on the spare adapter."""
        program, _, arguments = command.partition(" ")
        return self.run(f"{program} -C {SPARE.device} {arguments}")

    def port_state(self, switch: str, port: int) -> str:
        """Of a spine's port, or of one on the spare adapter's leaf."""
        path = "0,1" if switch == SPARE.leaf_port[0] else f"0,1,{UPLINKS[SPINES.index(switch)]}"
        output = self.run(f"smpquery -C {SPARE.device} -D portinfo {path} {port}", status=None)
        return field(output, "LinkState")


def field(output: str, name: str) -> str:
    """A value in the output of smpquery or perfquery, or nothing."""
    found = re.search(rf"^{name}:\.*(.*)$", output, re.MULTILINE)
    return found[1] if found else ""
