"""fabtop's SA under osmtest and saquery, and `fabtop query` against OpenSM's SA."""

import re
import socket
import subprocess
import unittest
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from harness import FABTOP, Lab, fabtop, fabtop_json, start_opensm, until
from simlab import make_fabric
from simulator import OurLab

OTHER_HOST = "H-0002c90300100020"
SECOND_HOST = "H-0002c90300100002"
BROADCAST_LID = 0xC000
Records = list[tuple[tuple[str, str], ...]]


def start_fabtop(lab: Lab, *flags: str) -> "subprocess.Popen[bytes]":
    daemon = lab.start(FABTOP, "daemon", "--sm", *flags)
    until("fabtop is master", lambda: "SMINFO_MASTER" in lab.run("sminfo", "-t", 100, host=SECOND_HOST).stdout)
    until("its SA answers", lambda: "NodeRecord" in lab.run("saquery", "-t", 500, "NR", host=SECOND_HOST).stdout)
    return daemon


def stop(manager: "subprocess.Popen[bytes]") -> None:
    manager.kill()
    manager.wait()


def try_join(lab: Lab, host: str, *alias: str) -> str:
    """The MTU, rate and SL of the broadcast group, or why the host could not join it."""
    return lab.run(lab.compile(Path(__file__).with_name("mc-join.c")), *alias, host=host).stdout.strip()


def join_broadcast(lab: Lab, host: str) -> None:
    answer = try_join(lab, host)
    if not answer.startswith("mtu"):
        raise AssertionError(f"{host} could not join: {answer}")


def write_partitions(lab: Lab, flags: str) -> str:
    file = lab.dir / "partitions.conf"
    file.write_text(f"Default=0x7fff, ipoib, {flags} : ALL=full ;\n")
    return str(file)


def saquery(lab: Lab, query: str, ignored: str) -> Records:
    done = lab.run("saquery", "--smkey", 1, *query.split(), host=SECOND_HOST)
    done.check_returncode()
    parts = re.split(r"^\S.* dump:", done.stdout, flags=re.MULTILINE)
    lines = [re.findall(r"^\s+(\S.*?)(?:\.{2,}|\t|: (?=[ \d]\d?\|)|$)(.*)$", part, re.MULTILINE) for part in parts]
    return sorted(tuple(pair for pair in record if pair[0].rstrip(": ") not in ignored.split()) for record in lines[1:])


# Each query, and the fields in which the two SAs may differ. docs/sa.md gives the reasons.
QUERIES = {
    "NR": "",
    "NR 7": "",
    "PIR": "",
    "PIR 2/3": "",
    "SWIR": "",
    "LR": "",
    "LR 2/1": "",
    "SMIR": "ActCount",
    "LFTR": "",
    "PKTR 2": "Block",
    "SL2VL 2/1": "VL",
    "VLAR 2/5/1": "VL Weight",
    "VLAR 2/5/3": "VL Weight",
    "GIR": "",
    "PR": "",
    "PR --slid 1 --dlid 30 --mtu 0x83": "",
    "MCMR": "",
    "SR": "",
    "IIR": "",
}


class Administrator(unittest.TestCase):
    maxDiff = 3000

    def test_osmtest_passes(self) -> None:
        with Lab("fat-tree2 8") as lab:
            start_fabtop(lab)
            for flow in "ca":
                done = lab.run("osmtest", "-f", flow, "-l", lab.dir / "osmtest.log", host=OTHER_HOST)
                log = (lab.dir / "osmtest.log").read_text(errors="replace")
                self.assertRegex(done.stdout, r'TEST "[\w ]+" PASS', done.stdout[-2000:] + log[-2000:])
                self.assertEqual(done.returncode, 0)

    def test_saquery_prints_what_it_prints_from_opensm(self) -> None:
        with Lab("fat-tree2 8") as lab:
            opensm = start_opensm(lab)
            join_broadcast(lab, OTHER_HOST)
            theirs = {query: saquery(lab, query, ignored) for query, ignored in QUERIES.items()}
            stop(opensm)
            start_fabtop(lab)
            join_broadcast(lab, OTHER_HOST)
            for query, ignored in QUERIES.items():
                with self.subTest(query):
                    self.assertTrue(theirs[query] or query in ("SR", "IIR"))
                    ours = saquery(lab, query, ignored)
                    self.assertEqual(len(ours), len(theirs[query]))
                    differences = [set(a) ^ set(b) for a, b in zip(ours, theirs[query], strict=True) if a != b]
                    self.assertEqual(differences[:3], [])

    def test_the_tables_in_which_opensm_differs_are_the_devices_own(self) -> None:
        with Lab("fat-tree2 8") as lab:
            start_fabtop(lab)

            def numbers(pattern: str, *argv: object) -> list[list[int]]:
                rows = re.findall(pattern, lab.run(*argv, host=OTHER_HOST).stdout, re.MULTILINE)
                return [[int(cell, 0) for cell in re.findall(r"\w+", row)] for row in rows]

            vls = numbers(r"^ports: .*: (.*)$", "smpquery", "sl2vl", 2, 1)
            self.assertEqual(numbers(r"VL:(.*)$", "saquery", "SL2VL", "2/1/1"), vls[1:2])
            held = numbers(r"^(?:VL|WEIGHT) *:(.*)$", "smpquery", "vlarb", 2, 5)
            told = numbers(r"(?:VL|Weight) *:(.*)$", "saquery", "VLAR", "2/5/1")
            self.assertEqual([row[: len(held[0])] for row in told[:2]], held[:2])
            # saquery prints this big-endian field without converting it.
            blocks = numbers(r"Block\.+(.*)$", "saquery", "--smkey", 1, "PKTR", "2/1")
            self.assertEqual([socket.ntohs(block) for (block,) in blocks], [0, 1])

    def reached(self, lab: Lab, sender: str) -> set[str]:
        """The hosts that a broadcast reaches by the tables that dump_fts shows. It must reach no node twice."""
        cables = lab.routes().cables
        ports = defaultdict(list)
        for table in lab.run("dump_fts", "-M").stdout.split("Multicast mlids")[1:]:
            switch = "S-" + re.findall(r"guid 0x([0-9a-f]{16})", table)[0]
            first = re.findall(r"^\s*Ports: ", table, re.MULTILINE)[0].lstrip("\n")
            for row in re.findall(rf"^{BROADCAST_LID:#x}.*$", table, re.MULTILINE):
                ports[switch] = [
                    (column - len(first)) // 2 for column, mark in enumerate(row) if column > 6 and mark == "x"
                ]
        visited = set[str]()
        exits = [(sender, 1)]
        while exits:
            node, entry = cables.get(exits.pop(), ("", 0))
            self.assertNotIn(node, visited)
            visited |= {node} - {""}
            exits += [(node, port) for port in ports[node] if port != entry]
        return {node for node in visited if node.startswith("H-")}

    def test_dump_fts_shows_a_tree_that_reaches_every_member(self) -> None:
        with Lab("fat-tree2 8") as lab:
            start_fabtop(lab)
            members = {f"H-0002c903001000{number:02x}" for number in (0x02, 0x04, 0x12, 0x20, 0x3E)}
            for host in members:
                join_broadcast(lab, host)

            def whole() -> bool:
                return all(self.reached(lab, host) == members - {host} for host in members)

            until("the tree is whole", whole)
            for port in (5, 6, 7):
                lab.console(f'Unlink "S-0002c90300a00000"[{port}]')
            for port in (6, 7, 8):
                lab.console(f'Unlink "S-0002c90300a00007"[{port}]')
            until("the tree is whole again", whole)

    def test_fabtop_asks_opensm_for_every_record(self) -> None:
        with Lab("fat-tree2 8") as lab:
            start_opensm(lab, host=OTHER_HOST)
            for host in ("H-0002c90300100004", "H-0002c90300100012"):
                join_broadcast(lab, host)
            (lab.dir / "keys").write_text("sa_key = 1\n")
            (lab.dir / "keys").chmod(0o600)
            (lab.dir / "keyed.toml").write_text("keys_file = 'keys'\n")
            until("OpenSM has built its tree", lambda: "0xc000" in lab.run("dump_fts", "-M").stdout.split("MLid")[1])
            names = "node portinfo link switchinfo sminfo mcmember service informinfo pkey lft mft sl2vl vlarb guidinfo"
            theirs = "NR PIR LR SWIR SMIR MCMR SR IIR PKTR LFTR MFTR SL2VL VLAR GIR"
            for name, alias in [*zip(names.split(), theirs.split(), strict=True), ("path", "PR")]:
                with self.subTest(name):
                    found = fabtop_json(lab, "query", name, "--config", "keyed.toml")
                    self.assertEqual(len(found), len(saquery(lab, alias, "")))
                    self.assertTrue(found or name in ("service", "informinfo"))
            self.assertEqual(fabtop_json(lab, "query", "classportinfo")[0]["class_version"], 2)
            paths = fabtop_json(lab, "query", "multipath", "sgid=node00002,node00003", "dgid=node00009", "num_paths=2")
            self.assertEqual(len({path["slid"] for path in paths}), 2)
            fabtop(lab, "query", "pkey", status=2)


def path_field(lab: Lab, field: str, *ends: object) -> str:
    (path,) = saquery(lab, " ".join(map(str, ("PR", *ends))), "")
    return dict(path)[field]


class KernelClients(unittest.TestCase):
    """Requests as the kernel's clients make them. Where OpenSM is asked too, fabtop must answer as it does."""

    def answer_of_both(self, lab: Lab, ask: Callable[[], object], partition_flags: str = "mtu=4") -> object:
        partitions = write_partitions(lab, partition_flags)
        opensm = start_opensm(lab, "-P", partitions)
        theirs = ask()
        stop(opensm)
        start_fabtop(lab, "--partitions", partitions)
        self.assertEqual(ask(), theirs)
        return theirs

    def test_a_partitions_sl_does_not_count_without_qos(self) -> None:
        with Lab("fat-tree2 4") as lab:

            def levels() -> tuple[str, str]:
                return try_join(lab, SECOND_HOST), path_field(lab, "sl", "--slid", 1, "--dlid", 5)

            self.assertEqual(self.answer_of_both(lab, levels, "sl=2"), ("mtu 4 rate 3 sl 0", "0x0"))

    def test_an_alias_guid_serves_in_a_join_and_a_path(self) -> None:
        with Lab("fat-tree2 4") as lab:

            def use_alias() -> tuple[str, str]:
                joined = try_join(lab, SECOND_HOST, "2c9030badcafe")
                return joined, path_field(lab, "dgid", "--slid", 1, "--dgid", "fe80::2:c903:bad:cafe")

            self.assertEqual(self.answer_of_both(lab, use_alias), ("mtu 4 rate 3 sl 0", "fe80::2:c903:bad:cafe"))

    def test_a_join_that_the_link_cannot_carry_is_refused_and_found(self) -> None:
        with Lab("fat-tree2 4") as lab:
            self.assertEqual(self.answer_of_both(lab, lambda: try_join(lab, SECOND_HOST), "rate=21"), "status 0x0200")
            finding = r"node00002.* cannot join .* the group needs 400 Gb/s"
            until("check names the host", lambda: re.search(finding, lab.run(FABTOP, "--attach", "check").stdout))

    def test_a_new_mtu_and_rate_hold_after_a_restart(self) -> None:
        with Lab("fat-tree2 4") as lab:
            first = start_fabtop(lab, "--partitions", write_partitions(lab, "mtu=4"))
            self.assertEqual(try_join(lab, SECOND_HOST), "mtu 4 rate 3 sl 0")
            until("the membership is stored", lambda: list(lab.dir.rglob("sa.records")))
            stop(first)
            start_fabtop(lab, "--partitions", write_partitions(lab, "mtu=3, rate=7"))
            self.assertEqual(try_join(lab, SECOND_HOST), "mtu 3 rate 7 sl 0")

    def test_adapters_are_told_no_rate_that_is_newer_than_they_are(self) -> None:
        def with_rate(line: str) -> str:
            return re.sub(r"4x[A-Z]+", "1xHDR" if is_trunk(line) else "4xEDR", line)

        def is_trunk(line: str) -> bool:
            return bool(re.match(r'\[\d+\]\s+"S-', line))

        # ibsim's adapters all claim to know HDR, whatever their links, so this takes our own simulator.
        lines = make_fabric("fat-tree2 4").splitlines(keepends=True)
        with OurLab(text="".join(map(with_rate, lines))) as lab:
            ends = ("--sgid", "fe80::2:c903:10:3", "--dgid", "fe80::2:c903:10:f")
            # Exactly 40 Gb/s, where the link's own code would be that of 50.
            self.assertEqual(self.answer_of_both(lab, lambda: path_field(lab, "rate", *ends)), "0x87")
