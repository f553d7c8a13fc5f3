"""NVIDIA's mstlink and mstreg, vendstat and perfquery read `fabtop sim`, and must print what fabtop shows.

The simulator and fabtop share their layouts, so these programs are what checks each offset and unit. No two planted
values are alike. A counter moves between two readings, so it must lie between fabtop's before and after.
"""

import json
import re
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar

from harness import ROOT, Lab, fabtop, fabtop_json, start_opensm, until
from simulator import OurLab

MST = ROOT / "tests" / "tools" / "mst"
LEAF, SPINE, ALPHA, BETA, GAMMA, FOREIGN = 10, 11, 21, 22, 23, 24
FABRIC = """\
vendid=0x2c9
devid=0x1021
Ca 1 "H-0002c90300100000" # "alpha"
[1](2c90300100001) "S-0002c90300a00000"[1] # lid 21 lmc 0 "leaf" lid 10 4xNDR

vendid=0x2c9
devid=0x1021
Ca 1 "H-0002c90300100010" # "beta"
[1](2c90300100011) "S-0002c90300a00000"[38] # lid 22 lmc 0 "leaf" lid 10 4xNDR

vendid=0x2c9
devid=0x101b
Ca 1 "H-0002c90300100020" # "gamma"
[1](2c90300100021) "S-0002c90300a00001"[3] # lid 23 lmc 0 "spine" lid 11 4xHDR

vendid=0x1175
devid=0x7322
Ca 1 "H-0011750300100030" # "foreign"
[1](11750300100031) "S-0002c90300a00001"[4] # lid 24 lmc 0 "spine" lid 11 4xEDR

vendid=0x2c9
devid=0xd2f2
switchguid=0x2c90300a00000(2c90300a00000)
Switch 65 "S-0002c90300a00000" # "leaf" enhanced port 0 lid 10 lmc 0
[1] "H-0002c90300100000"[1](2c90300100001) # "alpha" lid 21 4xNDR
[7] "S-0002c90300a00001"[9] # "spine" lid 11 4xHDR
[8] "S-0002c90300a00001"[10] # "spine" lid 11 4xHDR
[38] "H-0002c90300100010"[1](2c90300100011) # "beta" lid 22 4xNDR

vendid=0x2c9
devid=0xd2f0
switchguid=0x2c90300a00001(2c90300a00001)
Switch 41 "S-0002c90300a00001" # "spine" base port 0 lid 11 lmc 0
[3] "H-0002c90300100020"[1](2c90300100021) # "gamma" lid 23 4xHDR
[4] "H-0011750300100030"[1](11750300100031) # "foreign" lid 24 4xEDR
[9] "S-0002c90300a00000"[7] # "leaf" lid 10 4xHDR
[10] "S-0002c90300a00000"[8] # "leaf" lid 10 4xHDR
"""
EVENTS: list[dict[str, object]] = [
    {"fault": "decay", "port": "leaf:38", "rate": 4e-5},
    {"fault": "decay", "port": "beta:1", "rate": 2e-5},
    {"fault": "dim", "port": "leaf:38", "lane": 2, "decibels": 9.5},
    {"fault": "overheat", "port": "leaf:38", "celsius": 77},
    {"fault": "decay", "port": "spine:9", "rate": 6e-6},
    {"fault": "overheat", "port": "spine:9", "celsius": 63},
    {"fault": "decay", "port": "foreign:1", "rate": 3e-7},
    {"fault": "flap", "port": "leaf:8", "every": "1s", "down_for": "1ms", "times": 1},
    {"fault": "hot-chip", "node": "leaf", "celsius": 71.375},
    {"fault": "stop-fan", "node": "leaf", "fan": 4},
    {"fault": "firmware", "node": "leaf", "version": [31, 2014, 3002]},
]
SCENARIO = "".join("[[event]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in e.items()) for e in EVENTS)

# Each end: its node and port, and the LID and faceplate label by which mstlink knows it.
ENDS = [
    ("leaf", 38, LEAF, "19/2"),
    ("leaf", 1, LEAF, "1/1"),
    ("spine", 9, SPINE, "9"),
    ("spine", 3, SPINE, "3"),
    ("beta", 1, BETA, "1"),
    ("gamma", 1, GAMMA, "1"),
]
KINDS = {"transceiver": "Optical Module", "active cable": "Active cable", "passive copper": "Passive copper"}


def figures(text: str) -> list[float]:
    """The numbers in `1.5,-2 [-8.4..5]`."""
    return [float(word) for word in re.findall(r"-?\d+(?:\.\d+)?", text)]


def ratio(text: str) -> float:
    return 0 if text == "15E-255" else float(text)


def text_of(register: dict[str, int], name: str) -> str:
    words = [value for key, value in register.items() if key.startswith(f"{name}[")]
    return b"".join(word.to_bytes(4) for word in words).rstrip(b"\0").decode()


class Physical(unittest.TestCase):
    lab: ClassVar[OurLab]

    @classmethod
    def setUpClass(cls) -> None:
        subprocess.run([MST, "--fetch"], check=True, stdout=subprocess.DEVNULL)
        cls.lab = cls.enterClassContext(OurLab(text=FABRIC, scenario=SCENARIO))
        until("the fabric is up", lambda: cls.lab.run(*cls.lab.opensm("-o")) and not cls.lab.inactive_links())

    def tool(self, *argv: object) -> str:
        done = self.lab.run(MST, *argv, timeout=60)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return str(done.stdout)

    def mstlink(self, lid: int, label: str, *flags: str) -> Any:
        return json.loads(self.tool("mstlink", "-d", f"lid-{lid}", "-p", label, "--json", *flags))["result"]["output"]

    def mstreg(self, lid: int, name: str, indexes: str = "") -> dict[str, int]:
        shown = self.tool(
            "mstreg", "-d", f"lid-{lid}", "--reg_name", name, "--get", *(["--indexes", indexes] if indexes else [])
        )
        # The fields of all of a register's pages are listed, and two pages may have the same name for different ones.
        return {
            name: int(value, 16) for name, value in reversed(re.findall(r"^(\S+) +\| (0x\w+)", shown, re.MULTILINE))
        }

    def ends(self) -> dict[tuple[str, int], Any]:
        cables = fabtop_json(self.lab, "cables")["cables"]
        return {(end["name"], end["port"]): end for cable in cables for end in (cable["a"], cable["b"])}

    def inventory(self) -> dict[str, Any]:
        return {node["name"]: node for node in fabtop_json(self.lab, "inventory")["nodes"]}

    def assert_between(self, before: list[int], theirs: list[int], after: list[int]) -> None:
        self.assertEqual(len(theirs), len(before))
        for least, value, most in zip(before, theirs, after, strict=True):
            self.assertTrue(least <= value <= most <= least * 1.01 + 1, (before, theirs, after))

    def test_mstlink_shows_the_same_errors_and_module(self) -> None:
        before = self.ends()
        with ThreadPoolExecutor(2) as pool:
            shown = list(pool.map(lambda end: self.mstlink(end[2], end[3], "-m", "-c"), ENDS))
        after = self.ends()
        for (name, port, _, label), theirs in zip(ENDS, shown, strict=True):
            with self.subTest(f"{name}:{port}"):
                ours = before[name, port]
                self.assertEqual(ours["label"] or str(port), label)
                self.assertEqual(
                    figures(theirs["Operational Info"]["FEC"])[-3:][-len(figures(ours["fec"])) :], figures(ours["fec"])
                )
                self.compare_errors(theirs["Physical Counters and BER Info"], ours, after[name, port])
                self.compare_module(theirs["Module Info"], ours)

        planted = before["leaf", 38]
        self.assertEqual((planted["raw_ber"], planted["celsius"]), (4e-5, 77))
        self.assertEqual(len({planted["raw_ber"], planted["effective_ber"], planted["symbol_ber"], 0}), 4)
        self.assertLess(planted["received_dbm"]["lanes"][2], -8.5)

    def compare_errors(self, theirs: Any, ours: Any, later: Any) -> None:
        self.assertEqual(ratio(theirs["Raw Physical BER"]), ours["raw_ber"])
        self.assertEqual(ratio(theirs["Effective Physical BER"]), ours["effective_ber"])
        self.assertEqual(ratio(theirs["Symbol BER"]), ours["symbol_ber"])
        self.assertAlmostEqual(float(theirs["Time Since Last Clear [Min]"]), ours["counts"]["seconds"] / 60, delta=2)
        counts = [
            *theirs["Raw Physical Errors Per Lane"]["values"],
            theirs["Effective Physical Errors"],
            theirs["Symbol Errors"],
        ]
        before, after = (
            [*it["raw_by_lane"], it["effective"], it["symbol"]] for it in (ours["counts"], later["counts"])
        )
        self.assert_between(before, [int(count) for count in counts], after)

    def compare_module(self, theirs: Any, ours: Any) -> None:
        self.assertEqual(theirs["Vendor Name"], ours["vendor"])
        self.assertEqual(theirs["Vendor Part Number"], ours["part"])
        self.assertEqual(theirs["Vendor Serial Number"], ours["serial"])
        self.assertEqual(theirs["Identifier"], ours["form"])
        self.assertIn(KINDS[ours["kind"]], theirs["Cable Type"])
        self.assertEqual(float(theirs["Transfer Distance [m]"]), ours["metres"] or 0)
        if ours["kind"] == "passive copper":
            self.assertEqual((theirs["Temperature [C]"], ours["celsius"]), ("N/A", None))
            return
        celsius, _, alarm = figures(theirs["Temperature [C]"])
        self.assertEqual((celsius, alarm), (int(ours["celsius"]), ours["celsius_alarm"]))
        self.assertAlmostEqual(figures(theirs["Voltage [mV]"])[0], ours["volts"] * 1000, places=3)
        self.assertEqual(figures(theirs["Bias Current [mA]"])[:4], ours["bias_milliamps"])
        for field, key in [("Rx Power Current [dBm]", "received_dbm"), ("Tx Power Current [dBm]", "sent_dbm")]:
            light = ours[key]
            self.assertEqual(figures(theirs[field]), [*light["lanes"], light["low_alarm"], light["high_alarm"]])
            self.assertEqual(len(set(light["lanes"])), 4)

    def test_mstlink_shows_the_same_histogram(self) -> None:
        before = self.ends()["leaf", 38]["histogram"]
        shown = self.tool("mstlink", "-d", f"lid-{LEAF}", "-p", "19/2", "--rx_fec_histogram", "--show_histogram")
        after = self.ends()["leaf", 38]["histogram"]
        bins = re.findall(r"Bin \d+ +: \[(\d+)\]\s+(\d+)", shown)
        self.assertEqual([int(symbols) for symbols, _ in bins], [it["most_symbols"] for it in before])
        least, most = ([it["codewords"] for it in histogram] for histogram in (before, after))
        self.assert_between(least, [int(count) for _, count in bins], most)
        self.assertEqual(len(set(least)), 8)

    def test_mstreg_shows_the_same_retransmissions(self) -> None:
        fields = {
            "received": "plr_rcv_codes",
            "rejected": "plr_rcv_code_err",
            "uncorrectable": "plr_rcv_uncorrectable_code",
            "sent": "plr_xmit_codes",
            "resent": "plr_xmit_retry_codes",
            "retry_events": "plr_xmit_retry_events",
        }
        before = self.ends()["leaf", 38]["retransmission"]
        theirs = self.mstreg(LEAF, "PPCNT", "local_port=38,pnat=1,grp=0x22")
        after = self.ends()["leaf", 38]["retransmission"]
        counts = [theirs[f"{field}_high"] << 32 | theirs[f"{field}_low"] for field in fields.values()]
        self.assert_between([before[key] for key in fields], counts, [after[key] for key in fields])
        self.assertEqual(len(set(counts)), 6)

    def test_mstreg_shows_the_same_reason_for_the_last_link_down(self) -> None:
        ends = self.ends()
        blamed = set()
        for name, port, lid in [("leaf", 8, LEAF), ("spine", 10, SPINE)]:
            theirs = self.mstreg(lid, "PDDR", f"local_port={port},pnat=1,page_select=6")
            ours = ends[name, port]["last_down"]
            self.assertEqual({1: "this end", 2: "the other end"}[theirs["down_blame"]], ours["by"])
            self.assertEqual(theirs["local_reason_opcode"], ours["local_code"])
            self.assertEqual(theirs["remote_reason_opcode"], ours["remote_code"])
            blamed.add((ours["by"], ours["local_code"], ours["remote_code"]))
        self.assertEqual(blamed, {("this end", 2, 21), ("the other end", 21, 2)})

    def test_mstreg_and_vendstat_show_the_same_device(self) -> None:
        inventory = self.inventory()
        for name, lid in [("leaf", LEAF), ("gamma", GAMMA)]:
            ours = inventory[name]
            label = dict(reversed(self.mstreg(lid, "MSGI").items()))
            self.assertEqual(text_of(label, "serial_number"), ours["serial"])
            self.assertEqual(text_of(label, "part_number"), ours["model"])
            self.assertEqual(text_of(label, "product_name"), ours["product"])
            sensor = self.mstreg(lid, "MTMP", "sensor_index=0")
            self.assertEqual(sensor["temperature"] / 8, ours["celsius"])
            self.assertEqual(sensor["temperature_threshold_hi"] / 8, ours["celsius_limit"])
            general = dict(re.findall(r"(\w+): +'?([^'\n]*)", self.lab.output("vendstat", "-N", lid)))
            self.assertEqual((general["fw_psid"], int(general["hw_dev_id"], 16)), (ours["psid"], ours["device_id"]))
            self.assertAlmostEqual(int(general["hw_uptime"], 16), ours["uptime_seconds"], delta=60)

        leaf = inventory["leaf"]
        self.assertEqual((leaf["celsius"], leaf["firmware"]), (71.375, "31.2014.3002"))
        self.assertEqual(self.mstlink(LEAF, "1/1")["Tool Information"]["Firmware Version"], leaf["firmware"])
        fans = {fan["number"]: fan for fan in leaf["fans"]}
        self.assertEqual(self.mstreg(LEAF, "MFCR")["tacho_active"], sum(1 << number for number in fans))
        self.assertEqual(self.mstreg(LEAF, "FORE")["fan_under_limit"], 1 << 4)
        self.assertEqual([number for number, fan in fans.items() if fan["too_slow"]], [4])
        for number in (2, 4):
            self.assertEqual(self.mstreg(LEAF, "MFSM", f"tacho={number}")["rpm"], fans[number]["rpm"])

    def test_perfquery_shows_the_same_standard_counters_of_another_vendor(self) -> None:
        before = self.ends()["foreign", 1]
        shown = self.lab.output("perfquery", "--extended_speeds", FOREIGN, 1)
        after = self.ends()["foreign", 1]
        self.assertIn("RS-FEC Active", shown)
        theirs = dict(re.findall(r"^(\w+):\.*(\d+)$", shown, re.MULTILINE))
        names = [*(f"FECCorrectableSymbolCtrLane{lane}" for lane in range(4)), "PortFECUncorrectableBlockCtr"]
        least, most = ([*it["counts"]["raw_by_lane"], it["counts"]["effective"]] for it in (before, after))
        self.assert_between(least, [int(theirs[name]) for name in names], most)
        self.assertEqual((before["counts"]["source"], before["serial"]), ("standard", None))
        self.assertAlmostEqual(before["raw_ber"], 3e-7, delta=1e-7)

    def test_fabtop_only_gets_and_only_by_the_safe_attributes(self) -> None:
        findings = fabtop_json(self.lab, "check", "--window", "1", log="sent", status=1)["findings"]
        kinds = {finding["kind"] for finding in findings}
        self.assertLessEqual({"bit_error_rate", "light", "heat", "fan"}, kinds)
        fabtop(self.lab, "inventory", log="sent")
        sent = set(self.lab.sent("sent"))
        self.assertEqual({it for it in sent if it[0] in (0x09, 0x0A)}, {(0x0A, 1, 0x17), (0x0A, 1, 0x51)})
        self.assertEqual({method for _, method, _ in sent}, {1})
        self.assertFalse({attribute for _, _, attribute in sent} & {0x50, 0xFF50, 0xFF52})


class OnIbsim(unittest.TestCase):
    def test_nothing_is_asked_and_opensm_lives(self) -> None:
        with Lab("fat-tree2 4") as lab:
            opensm = start_opensm(lab)
            cables = fabtop_json(lab, "cables", log="sent")["cables"]
            reasons = {cable[end]["unavailable"]["raw_ber"] for cable in cables for end in "ab"}
            self.assertEqual(reasons, {"ibsim has no physical layer"})
            self.assertEqual({kind for kind, _, _ in lab.sent("sent")} - {0x01, 0x81}, set())
            self.assertIsNone(opensm.poll())
