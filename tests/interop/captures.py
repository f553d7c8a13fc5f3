"""tshark as the judge of our captures, of our field layouts, and of how `fabtop capture` sorts frames."""

import ipaddress
import json
import random
import re
import struct
import subprocess
import tempfile
import unittest
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import frames
from harness import FABTOP, Lab, fabtop, start_opensm
from tshark_fields import LAYOUTS, OURS, THEIRS

Fields = dict[str, list[str]]

SA_CLASS = 0x03
CM_CLASS = 0x07
SEND = 0x03
GET_RESP = 0x81
# The attributes that tshark knows, by class.
SUBNET = [0x02, 0x10, 0x11, 0x12, 0x14, 0x15, 0x16, 0x17, 0x18, 0x19, 0x1B, 0x20]
SA = [0x01, 0x02, 0x03, 0x11, 0x12, 0x13, 0x14, 0x15, 0x17, 0x18, 0x20, 0x30, 0x31, 0x33, 0x35, 0x36, 0x38, 0x3A, 0xF3]
CM = [0x10, 0x12, 0x13, 0x14, 0x15, 0x16]
ATTRIBUTES = {0x01: SUBNET, 0x81: SUBNET, SA_CLASS: SA, 0x04: [0x01, 0x12, 0x1D], CM_CLASS: CM}
# Where a class's attribute holds a name, which random bytes would not spell.
TEXT_OFFSETS = {(SA_CLASS, 0x11): 100, (SA_CLASS, 0x31): 104, (0x01, 0x10): 64, (0x81, 0x10): 64}
SECRET = bytes.fromhex("5ec2e75ec2e75ec2")
RECORDS = [
    "path",
    "node",
    "portinfo",
    "link",
    "switchinfo",
    "sminfo",
    "mcmember",
    "pkey",
    "lft",
    "sl2vl",
    "vlarb",
    "guidinfo",
    "classportinfo",
]


def tshark(file: Path, *args: str) -> str:
    return subprocess.run(["tshark", "-n", "-r", file, *args], capture_output=True, text=True, check=True).stdout


def ours(file: Path, *args: str) -> Any:
    return json.loads(subprocess.check_output([FABTOP, "capture", file, "--json", *args]))


def dissect(file: Path) -> list[Fields]:
    """For each frame, every value that tshark shows, by the field's name."""
    packets = []
    for packet in ElementTree.fromstring(tshark(file, "-T", "pdml")):
        fields: Fields = defaultdict(list)
        for field in packet.iter("field"):
            fields[field.attrib["name"].removeprefix("infiniband.")].append(field.get("show", ""))
        packets.append(fields)
    return packets


def plain(value: object) -> object:
    """One form for the ways in which the two programs write a number, a GID or some bytes."""
    if not isinstance(value, str):
        return value
    for read in (lambda: int(value, 0), lambda: int(ipaddress.IPv6Address(value))):
        try:
            return read()
        except ValueError:
            continue
    return value


def their_values(name: str, fields: Fields) -> list[object]:
    """Besides a field's name, `a,b` interleaves two lists and `a*256+b` joins their entries."""
    if joined := re.fullmatch(r"(.*)\*(\d+)\+(.*)", name):
        return [int(a, 0) * int(joined[2]) + int(b, 0) for a, b in zip(fields[joined[1]], fields[joined[3]])]
    return [plain(value) for group in zip(*(fields[part] for part in name.split(","))) for value in group]


class Comparison(unittest.TestCase):
    maxDiff = None

    def compare(self, file: Path) -> set[str]:
        """Checks the headers and first record of each MAD, and returns the layouts and fields that were compared."""
        self.assertEqual(tshark(file, "-Y", "_ws.malformed || _ws.expert.severity >= error"), "")
        packets = dissect(file)
        compared = set()
        wrong = {}
        for mad in ours(file, "--codes"):
            theirs = packets[mad["frame"] - 1]
            self.assertEqual([mad["slid"], mad["dlid"]], [int(theirs[f"lrh.{end}"][0]) for end in ("slid", "dlid")])
            for layout, section in {section["layout"]: section for section in reversed(mad["sections"])}.items():
                for field, name in LAYOUTS.get(layout, {}).items():
                    value = section["fields"][field]
                    shown = their_values(name, theirs)
                    if not shown:
                        continue
                    expected = [plain(entry) for entry in value] if isinstance(value, list) else [plain(value)]
                    if adjust := OURS.get(f"{layout}.{field}") or OURS.get(field):
                        expected = adjust(expected)
                    shown = [THEIRS[field](entry) for entry in shown] if field in THEIRS else shown
                    compared |= {layout, f"{layout}.{field}"}
                    if shown[: len(expected)] != expected:
                        wrong[f"{layout}.{field}"] = f"frame {mad['frame']}: {expected}, but tshark has {shown}"
        self.assertEqual(wrong, {})
        return compared

    def assert_covers(self, compared: set[str], layouts: Iterable[str]) -> None:
        self.assertEqual(set(layouts) - compared, set())


class Layouts(Comparison):
    def test_every_field_agrees_on_random_bytes(self) -> None:
        """A real fabric leaves most fields at zero, where a wrong offset would not show."""
        chance = random.Random(1)
        packets = []
        for management_class, attributes in ATTRIBUTES.items():
            for attribute in attributes * 20:
                mad = bytearray(chance.randbytes(256))
                class_version = 2 if management_class in (SA_CLASS, CM_CLASS) else 1
                mad[:4] = bytes(
                    [1, management_class, class_version, SEND if management_class == CM_CLASS else GET_RESP]
                )
                mad[16:18] = struct.pack(">H", attribute)
                if management_class == SA_CLASS:
                    # An RMPP header that is not active.
                    mad[24:27] = bytes([1, 1, mad[26] & 0xF8])
                if (management_class, attribute) == (CM_CLASS, 0x10) and chance.random() < 0.7:
                    # A service of RDMA CM, whose private data begins with addresses of one version of IP.
                    mad[32:38] = bytes([0, 0, 0, 0, 1, 6])
                    mad[165] = chance.choice([0x40, 0x60])
                if at := TEXT_OFFSETS.get((management_class, attribute)):
                    mad[at : at + 64] = bytes(chance.choices(b"ghijklmnop", k=63)) + b"\0"
                # A MultiPathRecord counts its GIDs, which have to fit.
                if attribute == 0x3A:
                    mad[71:73] = bytes(chance.choices(range(1, 6), k=2))
                if attribute == 0x02:
                    at = 56 if management_class == SA_CLASS else 64
                    mad[at + 4 : at + 6] = struct.pack(">H", chance.choice([64, 128, 129, 144]))
                packets.append(frames.erf(frames.infiniband(frames.mad(bytes(mad)))))
        with tempfile.TemporaryDirectory() as scratch:
            compared = self.compare(frames.write(Path(scratch) / "random.pcap", frames.ERF, packets))
        self.assert_covers(compared, (f"{layout}.{field}" for layout, names in LAYOUTS.items() for field in names))


def with_keys(lab: Lab, *names: str) -> list[str]:
    """The options that give each of these keys the secret as its value."""
    keys = lab.dir / "keys"
    keys.write_text("".join(f"{name} = 0x{SECRET.hex()}\n" for name in names))
    keys.chmod(0o600)
    (lab.dir / "config.toml").write_text(f'keys_file = "{keys}"\n')
    return ["--config", "config.toml"]


class RealTraffic(Comparison):
    def test_a_sweep_as_manager(self) -> None:
        with Lab("fat-tree2 4") as lab:
            file = lab.dir / "sweep.pcap"
            fabtop(lab, "sweep", "--sm", *with_keys(lab, "m_key", "sm_key"), "--capture", file, log="sent")
            compared = self.compare(file)
            self.assert_covers(
                compared, ["NodeInfo", "NodeDescription", "SwitchInfo", "PortInfo", "LinearForwardingTable"]
            )
            self.assertNotIn(SECRET, file.read_bytes())
            # Opening the port tests QP0 with one more.
            self.assertEqual(len(tshark(file, "-Y", "erf.flags.cap == 0").splitlines()), len(lab.sent("sent")) - 1)

    def test_counters_and_queries_beside_opensm(self) -> None:
        with Lab("fat-tree2 4") as lab:
            (lab.dir / "partitions.conf").write_text("Default=0x7fff,ipoib: ALL=full;\n")
            (lab.dir / "opensm.conf").write_text(f"sa_key 0x{SECRET.hex()}\nsm_key 0x{SECRET.hex()}\n")
            start_opensm(lab, "-F", "opensm.conf", "-P", "partitions.conf")
            runs = [["counters"], *(["query", record] for record in RECORDS if record != "path")]
            files = [lab.dir / f"{number}.pcap" for number in range(len(runs) + 1)]
            for file, args in zip(files, [*runs, ["query", "path", "slid=1"]]):
                fabtop(lab, *args, *with_keys(lab, "sa_key"), "--capture", file)
            merged = lab.dir / "all.pcap"
            subprocess.run(["mergecap", "-a", "-F", "pcap", "-w", merged, *files], check=True)
            compared = self.compare(merged)
            self.assertNotIn(SECRET, merged.read_bytes())
            self.assert_covers(compared, ["PortCounters", "PortCountersExtended", "ClassPortInfo", "PathRecord"])
            self.assert_covers(
                compared, ["NodeRecord", "PortInfoRecord", "LinkRecord", "SmInfoRecord", "McMemberRecord"]
            )

            (nodes,) = ours(files[1], "--fields", "--filter", "GetTableResp NodeRecord")
            names = sorted(section["fields"]["description"] for section in nodes["sections"][2:])
            listed = [
                line.split("...")[-1].lstrip(".") for line in lab.run("saquery").stdout.splitlines() if "Desc" in line
            ]
            self.assertEqual(names, sorted(listed))
            self.assertEqual(ours(files[1])["mads"]["timeouts"], [])

    def test_the_simulated_fabric(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch) / "simulated.pcap"
            command: list[str | Path] = [FABTOP, "counters", "--sim", "fat-tree2:4", "--capture", file]
            subprocess.run(command, check=True, capture_output=True)
            self.assert_covers(self.compare(file), ["PortInfo", "LinearForwardingTable", "PortCountersExtended"])
            exchanges = ours(file)["mads"]
            self.assertEqual(exchanges["answered"], exchanges["requests"], "the end of the file is missing")


def kind(protocols: list[str], is_mad: bool) -> str:
    """Our name for a frame in which tshark has found these protocols."""
    carried = "tcp" if "tcp" in protocols else "udp" if "udp" in protocols else "other"
    if "infiniband" in protocols:
        inside = protocols[protocols.index("infiniband") :]
        return "mad" if is_mad else f"ipoib_{carried}" if {"ip", "ipv6", "arp"} & set(inside) else "rdma"
    return f"ipoib_{carried}" if "ipoib" in protocols else f"{'vlan' if 'vlan' in protocols else 'ethernet'}_{carried}"


class Kinds(unittest.TestCase):
    def test_a_mixed_file_is_counted_as_tshark_counts_it(self) -> None:
        chance = random.Random(2)
        with tempfile.TemporaryDirectory() as scratch:
            parts = []
            for link, samples in frames.samples().items():
                packets = [sample(chance.randbytes(chance.randrange(16, 200) * 4)) for sample in samples * 5]
                packets += chance.sample(packets, len(packets) // 2)
                parts.append(frames.write(Path(scratch) / f"{link}.pcap", link, packets))
            mixed = Path(scratch) / "mixed.pcapng"
            snapped = Path(scratch) / "snapped.pcap"
            subprocess.run(["mergecap", "-w", mixed, *parts], check=True)
            subprocess.run(["editcap", "-F", "nsecpcap", "-s", "128", parts[1], snapped], check=True)
            for file in [*parts, snapped, mixed]:
                expected: dict[str, Counter[str]] = defaultdict(Counter)
                columns = ["-e", "frame.protocols", "-e", "frame.len", "-e", "infiniband.bth.destqp"]
                for line in tshark(file, "-T", "fields", *columns).splitlines():
                    protocols, length, qp = line.split("\t")
                    expected[kind(protocols.split(":"), qp in ("0x000000", "0x000001"))].update(
                        packets=1, bytes=int(length)
                    )
                self.assertEqual(
                    ours(file)["kinds"], {name: dict(tally) for name, tally in expected.items()}, file.name
                )
            self.assertEqual(len(expected), 11)
