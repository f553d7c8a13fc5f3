"""`fabtop partitions` against smpquery and saquery, beside OpenSM and as the master."""

import re
import unittest
from typing import Any

from harness import FABTOP, Lab, fabtop_json, start_opensm, until
from sa import join_broadcast, start_fabtop, try_join
from simulator import OurLab

FULL, LIMITED, OUTSIDER = "H-0002c90300100004", "H-0002c90300100008", "H-0002c9030010000c"
PARTITIONS = """
Default = 0x7fff, ipoib : ALL=full ;
storage = 0x10, ipoib, mtu=4, rate=6 : 0x0002c90300100005=full, 0x0002c90300100009=limited, 0x77=full ;
"""


def write(lab: Lab, name: str, text: str) -> str:
    (lab.dir / name).write_text(text)
    return str(lab.dir / name)


def keys_by_smpquery(lab: Lab) -> set[tuple[int, int]]:
    """Each end port's GUID with each of its keys."""
    ports = re.findall(r"^(?:CA|SW)\s+(\d+)\s+\d+\s+(0x\w+)", lab.run("ibnetdiscover", "-p").stdout, re.MULTILINE)
    held = set()
    for lid, guid in set(ports):
        keys = [int(key, 16) for key in re.findall(r"0x[0-9a-f]{4}", lab.run("smpquery", "pkeys", lid).stdout)]
        held |= {(int(guid, 16), key) for key in keys if key & 0x7FFF}
    return held


def keys_in(report: Any) -> set[tuple[int, int]]:
    return {
        (int(member["port_guid"], 16), int(partition["pkey"], 16) | (0x8000 if member["membership"] == "full" else 0))
        for partition in report["partitions"]
        for member in partition["members"]
    }


def members_by_saquery(lab: Lab) -> set[tuple[str, str]]:
    shown = lab.run("saquery", "--smkey", 1, "MCMR", host=OUTSIDER).stdout
    return set(zip(re.findall(r"MGID\.+(\S+)", shown), re.findall(r"PortGid\.+fe80::(\S+)", shown), strict=True))


def members_in(report: Any) -> set[tuple[str, str]]:
    def as_in_a_gid(guid: str) -> str:
        return ":".join(f"{int(guid[start : start + 4], 16):x}" for start in range(2, 18, 4))

    groups = report["groups"]
    return {(group["mgid"], as_in_a_gid(member["port_guid"])) for group in groups for member in group["members"]}


class BesideOpenSm(unittest.TestCase):
    lab: Lab
    file: str

    @classmethod
    def setUpClass(cls) -> None:
        cls.lab = cls.enterClassContext(Lab("fat-tree2 4"))
        cls.file = write(cls.lab, "partitions.conf", PARTITIONS)
        start_opensm(cls.lab, "-P", cls.file)
        for host in (FULL, LIMITED):
            join_broadcast(cls.lab, host)

    def test_the_members_are_those_that_smpquery_finds_and_none_differs(self) -> None:
        report = fabtop_json(self.lab, "partitions", "--partitions", self.file, host=OUTSIDER)
        self.assertEqual(keys_in(report), keys_by_smpquery(self.lab))
        self.assertEqual((len(keys_in(report)), report["differences"]), (16, []))
        self.assertEqual(report["partitions"][1]["absent"], ["0x0000000000000077"])

    def test_another_file_shows_what_it_would_change(self) -> None:
        # ibsim's switches cannot enforce partitions.
        with OurLab() as lab:
            start_opensm(lab, "-P", self.file)
            self.assertEqual(
                fabtop_json(lab, "partitions", "--partitions", self.file, host=OUTSIDER)["differences"], []
            )
            changed = write(lab, "changed.conf", PARTITIONS.replace("05=full", "0d=full").replace("=limited", "=full"))
            report = fabtop_json(lab, "partitions", "--partitions", changed, host=OUTSIDER, status=1)
        found = [(difference["port_guid"][-2:], difference["kind"]) for difference in report["differences"]]
        expected = [("05", "not_granted"), ("05", "open_at_switch"), ("09", "other_membership"), ("0d", "missing")]
        self.assertEqual(found, expected)

    def test_with_the_key_a_group_has_the_members_that_saquery_lists(self) -> None:
        without = fabtop_json(self.lab, "partitions", host=OUTSIDER)
        self.assertEqual([(group["pkey"], group["members"]) for group in without["groups"]], [("0x7fff", None)])
        write(self.lab, "keys", "sa_key = 1\n")
        (self.lab.dir / "keys").chmod(0o600)
        config = write(self.lab, "keyed.toml", "keys_file = 'keys'\n")
        report = fabtop_json(self.lab, "partitions", "--config", config, host=OUTSIDER)
        self.assertEqual(members_in(report), members_by_saquery(self.lab))
        self.assertEqual(len(members_in(report)), 2)


class AsMaster(unittest.TestCase):
    def start(self, lab: Lab, partitions: str) -> str:
        """Returns the option that leads to the daemon."""
        socket = lab.dir / "socket"
        start_fabtop(lab, "--partitions", write(lab, "partitions.conf", partitions), "--socket", str(socket))
        return f"--attach={socket}"

    def test_it_sees_the_empty_group_of_a_partition_that_it_is_not_in(self) -> None:
        with Lab("fat-tree2 4") as lab:
            attach = self.start(lab, PARTITIONS)
            join_broadcast(lab, FULL)
            report = fabtop_json(lab, attach, "partitions")
            self.assertEqual(keys_in(report), keys_by_smpquery(lab))
            self.assertEqual(members_in(report), members_by_saquery(lab))
            groups = {group["pkey"]: (len(group["members"]), group["rate"]) for group in report["groups"]}
            self.assertEqual(groups, {"0x7fff": (1, "10G"), "0x0010": (0, "20G")})

    def test_a_refused_join_is_told_with_its_reason(self) -> None:
        with Lab("fat-tree2 4") as lab:
            attach = self.start(lab, "Default = 0x7fff : ALL=full ;")
            self.assertNotIn("mtu", try_join(lab, FULL))
            until("it is told", lambda: "Refused" in lab.run(FABTOP, attach, "partitions").stdout)
            [refusal] = fabtop_json(lab, attach, "partitions", status=1)["refused_joins"]
            self.assertRegex(refusal["message"], "ff12:401b:ffff::ffff:ffff.*does not mark it `ipoib`")
