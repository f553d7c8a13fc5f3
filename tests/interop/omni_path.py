"""opa-fm and its tools as the judges of the Omni-Path simulator, watcher, SA client, manager and SA."""

import json
import re
import signal
import subprocess
import time
import unittest
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from harness import FABTOP, until
from opalab import OPA_FM, OpaLab, Process

MANAGER = "node00001"
OTHER = "node00002"
SMALL = "fat-tree2:4"
# 256 HFIs on 16 leaves and 16 spines.
LARGE = "fat-tree2:32,16"
IRREGULAR = "random:12,4,2,seed=3"

Port = tuple[int, int]
Link = frozenset[Port]


def opareport(lab: OpaLab, *words: object) -> str:
    return lab.output(OTHER, "opareport", "-q", *words)


def reported_links(lab: OpaLab, *words: object) -> set[Link]:
    """The links that one of opareport's reports lists."""
    report = ElementTree.fromstring(opareport(lab, "-x", *words))
    return {
        frozenset((int(port.findtext("NodeGUID", ""), 16), int(port.findtext("PortNum", ""))) for port in ports)
        for ports in (link.findall("Port") for link in report.iter("Link"))
    }


def has_links(lab: OpaLab, count: int) -> bool:
    return len(reported_links(lab, "-o", "links")) == count


def link_of(ends: list[Any]) -> Link:
    return frozenset((int(end["guid"], 16), end["port"]) for end in ends)


def our_links(lab: OpaLab, *flags: object) -> set[Link]:
    return {link_of([cable["a"], cable["b"]]) for cable in lab.fabtop_json(OTHER, "topology", *flags)["links"]}


def switch_cable(lab: OpaLab) -> str:
    """One end of a cable between two switches, as the simulator's console names it."""
    topology = lab.fabtop_json(OTHER, "topology")
    switches = {node["guid"]: node["name"] for node in topology["nodes"] if node["kind"] == "switch"}
    end = next(cable["a"] for cable in topology["links"] if {cable["a"]["guid"], cable["b"]["guid"]} <= set(switches))
    return f'"{switches[end["guid"]]}"[{end["port"]}]'


def lid_of(lab: OpaLab, name: str) -> int:
    nodes = lab.fabtop_json(OTHER, "topology")["nodes"]
    return int(next(node for node in nodes if node["name"].startswith(name))["end_ports"][0]["lid"])


def lids(lab: OpaLab) -> dict[str, int]:
    """As the devices hold them."""
    report = ElementTree.fromstring(opareport(lab, "-m", "-x", "-o", "lids"))
    return {entry.findtext("NodeGUID", ""): int(entry.get("LID", ""), 16) for entry in report.iter("Value")}


def tshark_field(file: Path, name: str) -> list[str]:
    words = ["tshark", "-n", "-r", str(file), "-T", "fields", "-e", name]
    return re.findall(r"[^,\n]+", subprocess.check_output(words, text=True, stderr=subprocess.DEVNULL))


def without_pm(settings: str) -> str:
    """Its PM clears counters, which would hide from one tool what the other has just seen."""
    return re.sub(r"(<Pm>.*?<Start>)1", r"\g<1>0", settings, count=1, flags=re.DOTALL)


def eager_pm(settings: str) -> str:
    """It sweeps every second, and clears a counter as soon as that has risen."""
    settings = re.sub(r"(<Pm>.*?<SweepInterval>)\d+", r"\g<1>1", settings, count=1, flags=re.DOTALL)
    settings = re.sub(r"<ErrorClear>\d+", "<ErrorClear>0", settings)
    return re.sub(r"<(Clear(?:DataXfer|64bit))>0", r"<\1>1", settings)


def with_qos(settings: str) -> str:
    """Management gets a service level of its own."""
    return re.sub(r"(<Name>Admin</Name>.*?<QOS>)0", r"\g<1>1", settings, count=1, flags=re.DOTALL)


def start_manager(lab: OpaLab, port: str = MANAGER, *flags: object) -> Process:
    child = lab.start_fabtop(port, "--sm", *flags)
    until("fabtop is master", lambda: "is now master" in lab.log(f"{port}.log"))
    until("its SA answers", lambda: "State: Master" in lab.run(OTHER, "opafabricinfo").stdout)
    return child


def assert_only_opa_fm_has_set(test: unittest.TestCase, lab: OpaLab) -> None:
    test.assertNotEqual(lab.sets_of(OPA_FM), [])
    test.assertEqual(lab.sets_of(FABTOP), [])


class Judged(unittest.TestCase):
    def assert_routes_are_sound(self, lab: OpaLab, *source: str) -> None:
        """`-m` reads the devices. Without it opareport asks the SA."""
        text = opareport(lab, *source, "-o", "validateroutes", "-o", "validatecreditloops")
        nodes = len(lab.fabtop_json(OTHER, "topology")["nodes"])
        self.assertRegex(text, rf"\n{nodes * (nodes - 1)} Analyzed Routes\n0 Incomplete Route\(s\)")
        self.assertRegex(text, r"[1-9]\d* analyzed routes, 0 incomplete routes\nRoutes are deadlock free")


class Simulator(Judged):
    def test_opa_fm_brings_256_hosts_up_and_mends_a_pulled_cable(self) -> None:
        with OpaLab(FABTOP, LARGE) as lab:
            lab.log_sets()
            lab.start_opa_fm(MANAGER, without_pm, size=300)
            self.assertIn("32 SWs, 256 HFIs, 256 end ports", lab.log("opa-fm.log"))
            self.assertNotRegex(lab.log("opa-fm.log"), r"ERROR|FATAL|uarantin")
            self.assert_routes_are_sound(lab, "-m")
            links = reported_links(lab, "-o", "links")
            self.assertEqual(len(links), 512)

            self.assertEqual(our_links(lab), links)
            self.assertEqual(lab.fabtop_json(OTHER, "check", "--routes", "--window", "1")["findings"], [])
            assert_only_opa_fm_has_set(self, lab)

            lab.type(f"Unlink {switch_cable(lab)}")
            until("opa-fm has swept again", lambda: lab.opa_fm_sweeps() > 1)
            self.assertEqual(len(reported_links(lab, "-o", "links")), 511)
            self.assert_routes_are_sound(lab, "-m")


class Watcher(unittest.TestCase):
    def test_it_finds_the_bad_links_that_opareport_does_and_sets_nothing(self) -> None:
        with OpaLab(FABTOP, "fat-tree2:8") as lab:
            lab.log_sets()
            lab.start_opa_fm(MANAGER, without_pm)
            lab.start_fabtop(OTHER)
            attach = f"--attach={lab.dir / f'{OTHER}.socket'}"
            until(
                "it has read the counters",
                lambda: "fresh" in lab.run(OTHER, FABTOP, "counters", attach, "--json").stdout,
            )
            lab.type(
                'PerformanceSet "leaf001"[5] PortCounters.PortRcvErrors=500',
                'PerformanceSet "node00020"[1] PortCounters.UncorrectableErrors=40',
                'PerformanceSet "spine002"[3] PortCounters.FMConfigErrors=70',
                'Quality "leaf004"[6] 2',
                'Width "leaf006"[7] 3',
            )
            # opa-fm does not sweep for a lane that is dropped, so its SA would not know.
            theirs = reported_links(lab, "-M", "-o", "errors") | reported_links(lab, "-m", "-o", "slowlinks")
            self.assertEqual(len(theirs), 5)

            def ours() -> set[Link]:
                findings = json.loads(lab.run(OTHER, FABTOP, "check", attach, "--json").stdout)["findings"]
                ports = {port for finding in findings for port in link_of(finding["ports"])}
                return {link for link in links if link & ports}

            links = our_links(lab)
            self.assertEqual(links, reported_links(lab, "-o", "links"))
            until("it has found as many", lambda: len(ours()) >= len(theirs))
            self.assertEqual(ours(), theirs)
            # No planted fault is on the way to node00013.
            commands = ["doctor", "sweep", f"trace {MANAGER} node00013", "get lft leaf001", "query node"]
            for command in [*commands, "cables", "partitions"]:
                lab.output(OTHER, FABTOP, *command.split())
            assert_only_opa_fm_has_set(self, lab)

    def test_each_counter_is_what_opapmaquery_reads(self) -> None:
        labels = {
            "PortRcvErrors": "Rcv Errors",
            "UncorrectableErrors": "Uncorrectable Errors",
            "LinkDownedCounter": "Link Downed",
            "ExcessiveBufferOverrunErrors": "Exc. Buffer Overrun",
            "FMConfigErrors": "FM Config Errors",
            "PortRcvRemotePhysicalErrors": "Rcv Rmt Phys Err",
            "PortXmitConstraintErrors": "Xmit Constraint",
            "PortRcvConstraintErrors": "Rcv Constraint",
            "PortRcvSwitchRelayErrors": "Rcv Sw Relay Err",
            "PortXmitDiscards": "Xmit Discards",
            "PortXmitWait": "Xmit Wait",
            "SwPortCongestion": "Congestion Discards",
            "PortRcvFECN": "Rcv FECN",
            "PortRcvBECN": "Rcv BECN",
            "PortMarkFECN": "Mark FECN",
            "PortXmitTimeCong": "Xmit Time Congestion",
        }
        with OpaLab(FABTOP, SMALL) as lab:
            lab.start_opa_fm(MANAGER, without_pm)
            values = {name: value for value, name in enumerate(labels, start=101)} | {"PortXmitData": 10**9}
            lab.type(*(f'PerformanceSet "leaf003"[2] PortCounters.{name}={value}' for name, value in values.items()))
            lid = lid_of(lab, "leaf003")
            text = lab.output(OTHER, "opapmaquery", "-o", "getportstatus", "-l", lid, "-m", 2, "-w", 1)
            ports = lab.fabtop_json(OTHER, "counters", "leaf003", "--details")["ports"]
            ours = next(port for port in ports if port["port"] == 2)["counters"]
            for name, label in labels.items():
                self.assertRegex(text, rf"\n +{label} +{values[name]}\n")
                self.assertEqual(ours[name], values[name], name)
            # A flit is two of the words in which fabtop counts data. Its own sweep adds a few.
            flits = int(re.findall(r"Xmit Data .*\((\d+) Flits", text)[0])
            self.assertGreater(flits, 10**8)
            self.assertIn(ours["PortXmitData"] - 2 * flits, range(2000))
            self.assertIn(ours["VL0XmitFlits"] - flits, range(1000))

    def test_a_cable_is_what_opasmaquery_reads(self) -> None:
        with OpaLab(FABTOP, SMALL) as lab:
            lab.start_opa_fm(MANAGER, without_pm)
            for port, medium in [(1, "copper"), (3, "optical")]:
                words = ("-o", "cableinfo", "-l", lid_of(lab, "leaf002"), "-m", port, "-d", 2)
                text = lab.output(OTHER, "opasmaquery", *words)
                ours = dict(
                    re.findall(r"(\w+) +(.+)", lab.output(OTHER, FABTOP, "get", "cableinfo", f"leaf002:{port}"))
                )
                self.assertEqual(ours["medium"], medium)
                self.assertRegex(text, "{length_m}m +{vendor} +P/N {part} +Rev {revision}".format_map(ours))
                self.assertIn(f"S/N {ours['serial']} ", text)
            self.assertIn("{temperature_c} C  {voltage_v} V".format_map(ours), text)
            (cable,) = lab.fabtop_json(OTHER, "cables", "leaf002:3")["cables"]
            for key in ["vendor", "part", "serial"]:
                self.assertEqual(cable["a"][key], ours[key])
            self.assertEqual(cable["a"]["celsius"], float(ours["temperature_c"]))

    def test_its_integrity_score_is_the_pms(self) -> None:
        with OpaLab(FABTOP, SMALL) as lab:
            lab.type('Quality "leaf002"[3] 2', 'Quality "leaf001"[4] 3')
            lab.start_opa_fm(MANAGER, eager_pm)
            query = ("opapaquery", "-o", "focusPorts", "-g", "All", "-f", "integrity", "-S", 0, "-r", 2)
            until("the PA has an image", lambda: "nbrValue" in lab.run(OTHER, *query).stdout)
            entry = r"Port:(\d+) .*nbrPort:(\d+)\s+Value: +(\d+) +nbrValue: +(\d+)\s+GUID: (\w+) +nbrGuid: (\w+)"
            theirs: dict[tuple[str, int], int] = {}
            for port, far_port, score, far_score, guid, far_guid in re.findall(entry, lab.output(OTHER, *query)):
                theirs |= {(guid, int(port)): int(score), (far_guid, int(far_port)): int(far_score)}
            ports = lab.fabtop_json(OTHER, "counters")["ports"]
            ours = {(port["guid"], port["port"]): port["integrity"] for port in ports if port["integrity"]}
            self.assertEqual(len(ours), 2)
            self.assertEqual(ours, {port: score for port, score in theirs.items() if score})

    def test_rates_stay_right_while_the_pm_clears_the_counters(self) -> None:
        load = 0.4
        with OpaLab(FABTOP, SMALL, scenario=f'version = 1\n[[traffic]]\npattern = "ring"\nload = {load}\n') as lab:
            lab.start_opa_fm(
                MANAGER, lambda settings: eager_pm(settings).replace("<SweepInterval>1<", "<SweepInterval>3<")
            )
            clears = lab.arrived("0x04/Set/0x0041")
            rates: list[float | None] = []
            while len(rates) < 12 or lab.arrived("0x04/Set/0x0041") == clears:
                port = lab.fabtop_json(OTHER, "counters", "node00005:1", "--interval", "0.5")["ports"][0]
                rates.append(port["xmit_bytes_per_second"])
            # A reading across a clear may give no rate, but never a wrong one.
            known = [rate for rate in rates if rate is not None]
            self.assertGreater(len(known), len(rates) / 2)
            for rate in known:
                self.assertAlmostEqual(rate / (load * 100e9 / 8), 1, delta=0.15, msg=rates)

    def test_it_reads_a_snapshot_as_a_fabric_and_a_topology_as_a_plan(self) -> None:
        with OpaLab(FABTOP, IRREGULAR) as lab:
            lab.start_opa_fm(MANAGER, without_pm)
            links = reported_links(lab, "-o", "links")
            snapshot, plan = lab.dir / "snapshot.xml", lab.dir / "plan.xml"
            snapshot.write_text(opareport(lab, "-o", "snapshot"))
            plan.write_text(opareport(lab, "-o", "topology"))
            self.assertEqual(our_links(lab, "--sim", snapshot, "--omni-path"), links)
            lab.output(OTHER, FABTOP, "diff", snapshot)
            self.assertEqual(lab.fabtop_json(OTHER, "check", "--plan", plan, "--window", "0.2")["findings"], [])

            lab.type(f"Unlink {switch_cable(lab)}")
            until("opa-fm has swept again", lambda: lab.opa_fm_sweeps() > 1)
            (missing,) = links - reported_links(lab, "-o", "links")
            findings = lab.fabtop_json(OTHER, "check", "--plan", plan, "--window", "0.2", status=1)["findings"]
            self.assertEqual({link_of(finding["ports"]) for finding in findings}, {missing})

    def test_tshark_decodes_its_captures(self) -> None:
        with OpaLab(FABTOP, SMALL) as lab:
            lab.start_opa_fm(MANAGER, without_pm)
            for command in ["counters", "query portinfo"]:
                file = lab.dir / f"{command}.pcap"
                lab.output(OTHER, FABTOP, *command.split(), "--capture", file)
                self.assertEqual(tshark_field(file, "_ws.malformed"), [])
                summary = json.loads(subprocess.check_output([FABTOP, "capture", file, "--json"]))
                self.assertEqual(len(tshark_field(file, "opa.mad.attributeid")), summary["kinds"]["mad"]["packets"])
                guids = {int(guid, 16) for guid in tshark_field(file, "opa.portinfo.neighbornodeguid")} - {0}
                self.assertEqual(guids, {guid for link in our_links(lab) for guid, _ in link})


class SaClient(unittest.TestCase):
    def test_query_prints_what_opasaquery_does(self) -> None:
        # For each record: opasaquery's name for it, and a pattern for each of our fields.
        cases = {
            "node": ("node", {"lid": r"^LID: (\w+)", "node_guid": r"NodeGuid: (\w+)", "num_ports": r"^Ports: (\d+)"}),
            "link": ("link", {"from_lid": r"LID: (\w+) ->", "to_lid": r"LID: \w+ -> (\w+)", "to_port": r"-> +(\d+)$"}),
            "portinfo": ("portinfo", {"end_port_lid": r"PortLID: +(\w+)", "port": r"PortLID: +\w+ +PortNum: +(\w+)"}),
            "switchinfo": ("swinfo", {"linear_top": r"LinearFDBTop: (\w+)", "linear_cap": r"LinearFDBCap: +(\d+)"}),
            "sminfo": ("sminfo", {"guid": r"Guid: (\w+)", "priority": r"^Priority: +(\d+)"}),
            "vfinfo": ("vfinfo", {"index": r"Index: (\d+)", "pkey": r"PKey: (\w+)", "sl": r" SL: (\d+)"}),
            "mcmember": ("mcmember", {"mlid": r"MLID: (\w+)", "pkey": r"PKey: (\w+)", "qkey": r"QKey: (\w+)"}),
            "fabricinfo": ("fabricinfo", {"hfis": r"of HFIs: (\d+)", "switches": r"of Switches: (\d+)"}),
            "service": ("service", {"id": r"SID: (\w+)"}),
        }
        with OpaLab(FABTOP, SMALL) as lab:
            lab.start_opa_fm(MANAGER, without_pm)
            for record, (name, patterns) in cases.items():
                text = lab.output(OTHER, "opasaquery", "-o", name)
                records = lab.fabtop_json(OTHER, "query", record)
                self.assertTrue(records, record)
                for field, pattern in patterns.items():
                    theirs = [int(value, 0) for value in re.findall(pattern, text, re.MULTILINE)]
                    if field == "mlid":
                        # opasaquery widens the 16 bits that the record holds.
                        theirs = [lid - 0xF0000000 + 0xC000 for lid in theirs]
                    self.assertEqual([int(str(found[field]), 0) for found in records], theirs, f"{record} {field}")
            names = [fabric["name"] for fabric in lab.fabtop_json(OTHER, "query", "vfinfo")]
            self.assertEqual(names, re.findall(r"Name: (\w+)", lab.output(OTHER, "opasaquery", "-o", "vfinfo")))

            far = lid_of(lab, "node00007")
            text = lab.output(OTHER, "opasaquery", "-o", "path", "-l", far)
            paths = lab.fabtop_json(OTHER, "query", "path", f"sgid={OTHER}", f"dlid={far}", "num_paths=32")
            theirs_paths = re.findall(r"PKey: (\w+)\s+SL: +(\d+) Mtu: +(\d+) Rate: +(\w+)", text)
            ours = [(path["pkey"], str(path["sl"]), str(path["mtu"]), path["rate"].lower()) for path in paths]
            self.assertEqual(len(ours), 2)
            self.assertEqual(ours, theirs_paths)


class Manager(Judged):
    def test_opareport_finds_its_routes_whole_and_free_of_deadlock_also_after_a_pulled_cable(self) -> None:
        for shape in ["fat-tree3:6", IRREGULAR]:
            with self.subTest(shape), OpaLab(FABTOP, shape) as lab:
                start_manager(lab)
                links = reported_links(lab, "-m", "-o", "links")
                for cables in [len(links), len(links) - 1]:
                    until("the SA has them", partial(has_links, lab, cables))
                    self.assert_routes_are_sound(lab)
                    self.assert_routes_are_sound(lab, "-m")
                    self.assertIn("deadlock free", opareport(lab, "-m", "-o", "validatevlcreditloops"))
                    self.assertEqual(reported_links(lab, "-m", "-o", "slowlinks", "-o", "misconfiglinks"), set())
                    lab.type(f"Unlink {switch_cable(lab)}")

    def test_a_second_fabtop_takes_over_with_the_same_lids(self) -> None:
        with OpaLab(FABTOP, SMALL) as lab:
            first = start_manager(lab, MANAGER, "--priority", 5)
            lab.start_fabtop("node00007", "--sm", "--priority", 1)
            until("it stands by", lambda: "State: Standby" in lab.output(OTHER, "opafabricinfo"))
            before = lids(lab)
            self.assertEqual(len(before), 14)
            lab.stop(first, signal.SIGKILL)
            until("it rules", lambda: re.search("node00007.*Master", lab.run(OTHER, "opafabricinfo").stdout), 90)
            self.assertEqual(lids(lab), before)
            self.assert_routes_are_sound(lab)

    def test_it_stays_out_while_opa_fm_lives_and_then_takes_its_fabric_as_it_is(self) -> None:
        with OpaLab(FABTOP, SMALL) as lab:
            opa_fm = lab.start_opa_fm(MANAGER, without_pm)
            before = lids(lab)
            capture = lab.dir / "sent.pcap"
            lab.start_fabtop("node00007", "--sm", "--priority", 15, "--capture", capture)
            until("it says why", lambda: "opa-fm" in lab.log("node00007.log"))
            time.sleep(3)
            methods = set(tshark_field(capture, "opa.mad.method"))
            self.assertIn("0x01", methods)
            self.assertNotIn("0x02", methods)
            self.assertRegex(lab.output(OTHER, "opafabricinfo"), f"{MANAGER}.*Master")

            lab.stop(opa_fm, signal.SIGKILL)
            until("it rules", lambda: re.search("node00007.*Master", lab.run(OTHER, "opafabricinfo").stdout), 90)
            self.assertEqual(lids(lab), before)
            self.assert_routes_are_sound(lab, "-m")
            self.assertEqual(reported_links(lab, "-M", "-o", "errors"), set())
            ports = lab.fabtop_json(OTHER, "counters")["ports"]
            self.assertEqual(sum(port["counters"]["LinkDownedCounter"] for port in ports), 0)

    def test_opa_fm_takes_its_fabric_back(self) -> None:
        with OpaLab(FABTOP, SMALL) as lab:
            manager = start_manager(lab)
            before = lids(lab)
            lab.stop(manager)
            lab.start_opa_fm(MANAGER, without_pm)
            self.assertNotRegex(lab.log("opa-fm.log"), r"ERROR|FATAL|uarantin")
            self.assertEqual(lids(lab), before)
            self.assert_routes_are_sound(lab)

    def test_it_refuses_a_fabric_to_which_opa_fm_has_given_qos(self) -> None:
        with OpaLab(FABTOP, SMALL) as lab:
            lab.log_sets()
            lab.stop(lab.start_opa_fm(MANAGER, lambda settings: with_qos(without_pm(settings))), signal.SIGKILL)
            lab.start_fabtop(MANAGER, "--sm")
            until("it says why", lambda: "qos" in lab.log(f"{MANAGER}.log"))
            time.sleep(2)
            self.assertNotIn("is now master", lab.log(f"{MANAGER}.log"))
            assert_only_opa_fm_has_set(self, lab)


class Sa(unittest.TestCase):
    def test_the_tools_print_the_same_of_one_fabric_whichever_manager_answers(self) -> None:
        records = "lid desc nodeguid portguid systemguid link portinfo linfdb fabricinfo cableinfo pkey"
        records += " slsc scsl scsc scvlt scvlnt quarantine inform"
        reports = "links extlinks lids brnodes linear portusage pathusage treepathusage slowlinks"
        commands = [
            ["opafabricinfo"],
            *(["opasaquery", "-o", record] for record in records.split()),
            *(["opareport", "-q", "-o", report] for report in reports.split()),
        ]
        with OpaLab(FABTOP, SMALL) as lab:

            def answers() -> list[Counter[str]]:
                """The lines, in any order."""
                far = f"{lab.fabtop_json(OTHER, 'query', 'node', 'lid=node00007')[0]['port_guid']}"
                trace = ["opasaquery", "-o", "trace", "-g", far]
                return [Counter(lab.output(OTHER, *command).splitlines()) for command in [*commands, trace]]

            opa_fm = lab.start_opa_fm(MANAGER, without_pm)
            theirs = answers()
            lab.stop(opa_fm, signal.SIGKILL)
            start_manager(lab)
            for command, expected, ours in zip([*commands, ["trace"]], theirs, answers(), strict=True):
                with self.subTest(" ".join(command)):
                    self.assertEqual((ours - expected, expected - ours), (Counter(), Counter()))

    def test_partitions_are_virtual_fabrics_and_their_groups_are_routed(self) -> None:
        with OpaLab(FABTOP, SMALL) as lab:
            partitions = lab.dir / "partitions.conf"
            partitions.write_text("Default=0x7fff: ALL=full; storage=0x10,ipoib: ALL_CAS=full;")
            start_manager(lab, MANAGER, "--partitions", partitions)
            fabrics = lab.output(OTHER, "opasaquery", "-o", "vfinfo")
            self.assertRegex(fabrics, r"Index: 0 +Name: storage *\nServiceId.*\nPKey: 0x8010")
            keys = lab.output(OTHER, "opasmaquery", "-o", "pkey", "-l", lid_of(lab, "node00007"))
            self.assertRegex(keys, r"0x8010 +0x7fff +0xffff")
            path = lab.output(OTHER, "opasaquery", "-o", "path", "-l", lid_of(lab, "node00007"), "-k", "0x8010")
            self.assertRegex(path, r"PKey: 0x8010\s+SL: +0 Mtu: +10240 Rate: +100g")
            self.assertIn(
                "GID: 0xff12401b80100000:0x00000000ffffffff", lab.output(OTHER, "opasaquery", "-o", "mcmember")
            )
            self.assertEqual(opareport(lab, "-o", "mcast"), opareport(lab, "-m", "-o", "mcast"))
            route = ("-o", "route", "-S", f"node:{OTHER} mlx5_0", "-D", "node:node00007 mlx5_0")
            self.assertRegex(opareport(lab, *route), r"4 Links Traversed")
            self.assertEqual(opareport(lab, *route), opareport(lab, "-m", *route))
