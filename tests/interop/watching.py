"""fabtop as a watcher beside OpenSM on ibsim, against infiniband-diags. counters.py does the same for counters."""

import re
import unittest

from harness import ROOT, Lab, fabtop, fabtop_json, start_opensm, until

READS = {0x01, 0x12, 0x14}
SET_PORT_INFO = (0x81, 0x02, 0x15)


def cables_by_ibnetdiscover(text: str) -> tuple[dict[str, str], set[tuple[frozenset[tuple[str, int]], str]]]:
    names, cables, node = {}, set(), ""
    for line in text.splitlines():
        if found := re.match(r'(?:Switch|Ca|Rt)\s+\d+ ".-(\w+)"\s+# "(.*)"', line):
            node = "0x" + found[1]
            names[node] = found[2]
        elif found := re.match(r'\[(\d+)\][^"]*".-(\w+)"\[(\d+)\].* (\d+x\w+)\s*$', line):
            cables.add((frozenset({(node, int(found[1])), ("0x" + found[2], int(found[3]))}), found[4]))
    return names, cables


def records(dump: str) -> list[dict[str, str]]:
    return [dict(re.findall(r"^\s+(\w+)\.+(.*)$", part, re.MULTILINE)) for part in dump.split("Record dump:")[1:]]


class Watching(unittest.TestCase):
    def assert_only_reads(self, lab: Lab) -> None:
        methods = {method for _, method, _ in lab.sent("sent")}
        self.assertTrue(methods and methods <= READS, methods)

    def test_the_topology_is_ibnetdiscovers(self) -> None:
        files = [ROOT.parent / "shared" / "fabrics" / name for name in ("ufm-lab-mixed.topo", "psmn-x5-qdr.topo")]
        for fabric in ["fat-tree3 6 --cut 10", *map(str, files)]:
            with self.subTest(fabric), Lab(fabric) as lab:
                start_opensm(lab)
                names, cables = cables_by_ibnetdiscover(lab.run("ibnetdiscover").stdout)
                ours = fabtop_json(lab, "topology", log="sent")
                self.assertEqual({node["guid"]: node["name"] for node in ours["nodes"]}, names)
                found = [
                    (frozenset((link[end]["guid"], link[end]["port"]) for end in "ab"), link["width"] + link["speed"])
                    for link in ours["links"]
                ]
                self.assertEqual((set(found), len(found)), (cables, len(cables)))
                self.assert_only_reads(lab)

    def test_queries_are_saquerys(self) -> None:
        with Lab("fat-tree2 8") as lab:
            start_opensm(lab)

            def ours(*query: str, fields: str) -> list[tuple[str, ...]]:
                found = fabtop_json(lab, "query", *query, log="sent")
                return sorted(tuple(str(record[name]) for name in fields.split()) for record in found)

            def theirs(*query: str, fields: str, count: int) -> list[tuple[str, ...]]:
                found = records(lab.run("saquery", *query).stdout)
                self.assertEqual(len(found), count)
                return sorted(tuple(record[name] for name in fields.split()) for record in found)

            self.assertEqual(
                ours("node", fields="lid node_guid port_guid num_ports description"),
                theirs("NR", fields="lid node_guid port_guid num_ports NodeDescription", count=44),
            )
            self.assertEqual(
                ours("link", fields="from_lid from_port to_port to_lid"),
                theirs("LR", fields="FromLID FromPort ToPort ToLID", count=128),
            )
            self.assertEqual(
                ours("path", "slid=1", "dlid=30", fields="sgid dgid slid dlid"),
                theirs("-p", "--src-to-dst", "1:30", fields="sgid dgid slid dlid", count=1),
            )
            self.assert_only_reads(lab)

    def test_no_reading_command_sets_anything_or_becomes_an_sm(self) -> None:
        with Lab("fat-tree2 4") as lab:
            start_opensm(lab, host="H-0002c9030010000e")
            before = lab.run("sminfo").stdout.split("activity")[0]
            for command in ("sweep", "sweep --sm --dry-run", "counters", "trace node00001 node00005", "port disabled"):
                fabtop(lab, *command.split(), log="sent")
            fabtop(lab, "sweep", "--sm", log="sent", status=2)
            self.assert_only_reads(lab)
            self.assertEqual(lab.run("sminfo").stdout.split("activity")[0], before)
            self.assertEqual(len(records(lab.run("saquery", "SMIR").stdout)), 1)

    def test_a_reset_is_one_set_at_the_switch_end(self) -> None:
        with Lab("fat-tree2 4") as lab:
            start_opensm(lab)
            done = fabtop_json(lab, "port", "reset", "node00005:1", "--yes", log="sent", status=1)
            self.assertEqual([sent for sent in lab.sent("sent") if sent[1] not in READS], [SET_PORT_INFO])
            # ibsim keeps the physical state that is set, and never retrains.
            self.assertEqual((done["guid"], done["port"], done["physical_state"]), ("0x0002c90300a00002", 1, "Polling"))
            self.assertRegex(lab.run("smpquery", "-G", "portinfo", done["guid"], 1).stdout, r"PhysLinkState:\.+Polling")
            for command in ("Unlink", "ReLink"):
                lab.console(f'{command} "S-0002c90300a00002"[1]')
            until("the link is Active again", lambda: lab.inactive_links() == 0)
