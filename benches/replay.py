"""The switches' tables over time, played back from the writes that a manager sent. It shares no code with fabtop."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from peers import Lab, Routes

# A record of umad-tap.c: the time, struct ib_user_mad with the DLID, and an SMP with its data and directed route.
RECORD = struct.Struct(">8s28xH34xxB5xB12xI40x64s64s64x")
DIRECTED = 0x81
BLOCK = 64
NO_ROUTE = 255
MOST_HOPS = 64

Channel = tuple[str, int]


@dataclass
class Write:
    seconds: float
    switch: str
    first_lid: int
    before: bytes
    after: bytes


class Replay:
    def __init__(self, lab: Lab, log: Path) -> None:
        self.log = log
        self.read_up_to = 0
        found = lab.run("ibnetdiscover").stdout
        fabric = Routes.parse(found, "")
        self.cables = fabric.cables
        self.switch_at = {lid: switch for switch, lid in fabric.switch_lids.items()}
        self.egress = {lid: self.cables[host] for host, lid in fabric.host_lids.items()}
        self.leaves = sorted({leaf for leaf, _ in self.egress.values()})
        self.origin = "H-" + found.split("Initiated from node ")[1][:16]
        length = max(*self.switch_at, *self.egress) + BLOCK
        self.tables = {switch: bytearray([NO_ROUTE]) * length for switch in fabric.switch_lids}
        self.dead: set[Channel] = set()
        self.catch_up()

    def catch_up(self) -> list[Write]:
        """Applies the writes that have been sent since the last call."""
        with self.log.open("rb") as file:
            file.seek(self.read_up_to)
            records = file.read()
        self.read_up_to += len(records)
        writes = []
        for time, lid, mad_class, hops, block, ports, route in RECORD.iter_unpack(records):
            switch = self.at_end_of(route[1 : hops + 1]) if mad_class == DIRECTED else self.switch_at[lid]
            entries = slice(block * BLOCK, (block + 1) * BLOCK)
            before = bytes(self.tables[switch][entries])
            writes.append(Write(int.from_bytes(time, "little") / 1e9, switch, entries.start, before, ports))
            self.tables[switch][entries] = ports
        return writes

    def at_end_of(self, route: bytes) -> str:
        node = self.origin
        for port in route:
            node = self.cables[node, port][0]
        return node

    def cut(self, ports: Iterable[Channel]) -> set[int]:
        """Takes cables away, and returns the hosts' LIDs that some switch sent over them."""
        self.dead = {end for port in ports for end in (port, self.cables[port])}
        return {lid for switch, port in self.dead for lid in self.egress if self.tables[switch][lid] == port}

    def arrives(self, switch: str, lid: int) -> bool:
        for _ in range(MOST_HOPS):
            out = (switch, self.tables[switch][lid])
            if out == self.egress[lid]:
                return True
            switch = self.cables.get(out, ("", 0))[0]
            if out in self.dead or switch not in self.tables:
                break
        return False

    def is_lost(self, lid: int) -> bool:
        return not all(self.arrives(leaf, lid) for leaf in self.leaves)

    def last_mending(self, writes: list[Write]) -> float:
        """When the last write was sent before which some pair of hosts had no route. `writes` are the latest."""
        undone: list[Write] = []
        try:
            for write in reversed(writes):
                self.put(write, write.before)
                undone.append(write)
                changed = [write.first_lid + slot for slot in range(BLOCK) if write.before[slot] != write.after[slot]]
                stranded = (lid for lid in changed if lid in self.egress and not self.arrives(write.switch, lid))
                if any(map(self.is_lost, stranded)):
                    return write.seconds
            raise SystemExit("no pair of hosts had lost its route")
        finally:
            for write in reversed(undone):
                self.put(write, write.after)

    def put(self, write: Write, ports: bytes) -> None:
        self.tables[write.switch][write.first_lid : write.first_lid + BLOCK] = ports
