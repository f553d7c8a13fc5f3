"""`fabtop import`: from the same opensm.conf, smpquery must find a fabric as OpenSM leaves it."""

import difflib
import json
import re
import signal
import unittest
from collections.abc import Callable
from pathlib import Path

from harness import FABTOP, ROOT, Lab, fabtop, fabtop_json, start_opensm, until
from simulator import OurLab

CONFIGS = ROOT.parent / "shared" / "configs"
# A port of every kind that has QoS settings of its own.
FABRIC = """\
switchguid=0x2c90300a00000(2c90300a00000)
Switch 4 "S-0002c90300a00000" # "leaf" enhanced port 0 lid 0 lmc 0
[1] "H-0002c90300100000"[1](2c90300100001) # "alpha" lid 0 4xQDR
[2] "R-0002c90300100010"[1](2c90300100011) # "gateway" lid 0 4xSDR
[4] "S-0002c90300a00001"[4] # "spine" lid 0 4xQDR

switchguid=0x2c90300a00001(2c90300a00001)
Switch 4 "S-0002c90300a00001" # "spine" base port 0 lid 0 lmc 0
[1] "H-0002c90300100020"[1](2c90300100021) # "beta" lid 0 4xQDR
[4] "S-0002c90300a00000"[4] # "leaf" lid 0 4xQDR

caguid=0x2c90300100000
Ca 1 "H-0002c90300100000" # "alpha"
[1](2c90300100001) "S-0002c90300a00000"[1] # lid 0 lmc 0 "leaf" lid 0 4xQDR

caguid=0x2c90300100020
Ca 1 "H-0002c90300100020" # "beta"
[1](2c90300100021) "S-0002c90300a00001"[1] # lid 0 lmc 0 "spine" lid 0 4xQDR

rtguid=0x2c90300100010
Rt 1 "R-0002c90300100010" # "gateway"
[1](2c90300100011) "S-0002c90300a00000"[2] # lid 0 lmc 0 "leaf" lid 0 4xSDR
"""
FIRST_HOST = "H-0002c90300100000"
SWITCHES = {"0,1": [0, 1, 2, 4], "0,1,4": [0, 1, 4]}
OTHER_NODES = {"0": [1], "0,1,2": [1], "0,1,4,1": [1]}
# Whether a manager has left cleanly or has seen a link come up, and how far its own multicast LIDs reach.
NO_SETTING = re.compile("CapMask|IsSM$|StateChange|MulticastFDBTop")
M_KEY = "0x5ec2e75ec2e7"
EVERYTHING = """
subnet_prefix 0xfe80000000000007
lmc 1
sm_sl 2
packet_life_time 0x13
subnet_timeout 021
head_of_queue_lifetime 0x11
leaf_head_of_queue_lifetime 0x0e
vl_stall_count 5
leaf_vl_stall_count 3
local_phy_errors_threshold 4
overrun_errors_threshold 6
max_op_vls 3
part_enforce in
qos TRUE
qos_high_limit 9
qos_sl2vl 0,1,2,3,4,5,6,7,15
qos_ca_vlarb_high 1:17,6:40
qos_ca_sl2vl 3,2,1,0,3,2,1,0,3,2,1,0,3,2,1,15
qos_swe_high_limit 200
qos_swe_vlarb_low 0:9,1:8,2:7,15:6
qos_sw0_sl2vl 1,1,1,1
qos_sw0_vlarb_low 1:99
qos_rtr_vlarb_high 2:22
"""
KEYS = f"m_key {M_KEY}\nm_key_protection_level 2\nm_key_lease_period 60\nsm_key 7\n"
TENANTS = """
Default = 0x7fff, ipoib : ALL, SELF=full ;
storage = 0x10 : ALL_CAS=both, 0x0002c90300100011=limited ;
"""


def on_ibsim() -> Lab:
    lab = Lab("fat-tree2 4")
    lab.net.write_text(FABRIC)
    return lab


def on_our_simulator() -> Lab:
    """It keeps the fields that ibsim drops, such as VLHighLimit and the M_Key."""
    return OurLab(text=FABRIC)


def run_opensm(lab: Lab) -> None:
    """Until it has settled. Its first sweep writes a switch's tables before it has limited that switch's VLs."""
    opensm = start_opensm(lab, "-F", "opensm.conf", host=FIRST_HOST)
    opensm.send_signal(signal.SIGHUP)
    until("a second sweep", lambda: (lab.dir / "opensm.log").read_text(errors="replace").count("SUBNET UP") > 1)
    opensm.kill()
    opensm.wait()


def state(lab: Lab, key: str) -> list[str]:
    """All that smpquery shows of the fabric, each line after its question."""
    questions = [("switchinfo", route) for route in SWITCHES]
    for route, ports in (SWITCHES | OTHER_NODES).items():
        for attribute in ("portinfo", "sl2vl", "vlarb", "pkeys"):
            questions += [(attribute, f"{route} {port}") for port in ports]
    lines = []
    for attribute, target in questions:
        shown = lab.run("smpquery", "-K", "-y", key, "-D", attribute, *target.split(), host=FIRST_HOST).stdout
        if attribute == "pkeys":
            # Either manager is free to choose the slots, but for the first.
            keys = [key for key in re.findall(r"0x[0-9a-f]{4}", shown) if int(key, 16) & 0x7FFF]
            is_external = target.split()[0] in SWITCHES and not target.endswith(" 0")
            shown = " ".join(sorted(keys) if is_external else keys[:1] + sorted(keys[1:]))
        lines += [f"{attribute} {target}: {line}" for line in shown.splitlines() if not NO_SETTING.search(line)]
    if isinstance(lab, OurLab):
        # OpenSM's `ib_switch_info_set_life_time` keeps two bits of the old value, which only on ibsim are zero.
        return [line for line in lines if ": LifeTime:" not in line]
    return lines


class SameFabric(unittest.TestCase):
    maxDiff = None

    def compare(self, new_lab: Callable[[], Lab], conf: str, partitions: str | None, key: str = "0") -> list[str]:
        """Has each manager bring up a fabric of its own, and returns the state of fabtop's."""
        with new_lab() as theirs, new_lab() as ours:
            file = theirs.dir / "partitions.conf"
            if partitions is not None:
                file.write_text(partitions)
            (theirs.dir / "opensm.conf").write_text(f"{conf}\npartition_config_file {file}\n")
            run_opensm(theirs)
            imported = theirs.run(FABTOP, "import", "opensm.conf")
            self.assertIn(imported.returncode, (0, 1), imported.stderr)
            self.assertNotIn(M_KEY[2:], imported.stdout + imported.stderr)
            config = theirs.dir / "config.toml"
            config.write_text(imported.stdout)

            fabtop(ours, "sweep", "--sm", "--config", config, host=FIRST_HOST)
            expected, found = state(theirs, key), state(ours, key)
            self.assertGreater(len(expected), 600)
            self.assertEqual([line for line in difflib.ndiff(expected, found) if line[0] in "+-"], [])

            dry_run = fabtop_json(theirs, "sweep", "--sm", "--dry-run", "--config", config, host=FIRST_HOST)
            if isinstance(theirs, OurLab):
                self.assertFalse(dry_run["disturbs_traffic"], dry_run["summary"])
                self.assertEqual([change for change in dry_run["planned"] if change["port"] != 0], [])
            return found

    def test_files_from_real_sites(self) -> None:
        for name, added, partitions in [
            ("bentwire", "", "partitions-bentwire.conf"),
            ("gillon-qos", "", None),
            ("gillon-qos", "qos TRUE", "partitions-esos.conf"),
        ]:
            conf = (CONFIGS / f"opensm-{name}.conf").read_text() + "\n" + added
            for new_lab in (on_ibsim, on_our_simulator):
                with self.subTest(name=name, added=added, simulator=new_lab.__name__):
                    self.compare(new_lab, conf, partitions and (CONFIGS / partitions).read_text())

    def test_a_whole_file_as_opensm_writes_it(self) -> None:
        with on_ibsim() as lab:
            lab.run("opensm", "--qos", "--create-config", "opensm.conf")
            conf = (lab.dir / "opensm.conf").read_text()
        self.assertIn("qos TRUE", conf)
        for new_lab in (on_ibsim, on_our_simulator):
            with self.subTest(simulator=new_lab.__name__):
                self.compare(new_lab, conf, (CONFIGS / "partitions-esos.conf").read_text())

    def test_every_setting_of_a_port(self) -> None:
        for new_lab in (on_ibsim, on_our_simulator):
            with self.subTest(simulator=new_lab.__name__):
                found = self.compare(new_lab, EVERYTHING, TENANTS)
                self.assertIn("portinfo 0,1 1: HoqLife:.........................14", found)
                self.assertIn("pkeys 0,1,4,1 1: 0x7fff 0x8010", found)

    def test_keys_and_both_memberships(self) -> None:
        conf = KEYS + "allow_both_pkeys TRUE\nmax_op_vls 1\nqos TRUE"
        # With that option OpenSM would move a limited default key out of slot 0, which fabtop never does.
        found = self.compare(on_our_simulator, conf, TENANTS.replace("ALL,", "ALL=full,"), M_KEY)
        self.assertIn("portinfo 0,1,4,1 1: ProtectBits:.....................2", found)
        self.assertIn("pkeys 0,1,4,1 1: 0xffff 0x0010 0x8010", found)


class DryRun(unittest.TestCase):
    def test_it_names_just_what_would_disturb_a_fabric_that_opensm_runs(self) -> None:
        with on_our_simulator() as lab:
            for name, text in [("partitions", TENANTS), ("fewer", "Default = 0x7fff : ALL, SELF=full ;")]:
                (lab.dir / f"{name}.conf").write_text(text)
            start = f"qos TRUE\npartition_config_file {lab.dir}/partitions.conf\n"
            (lab.dir / "opensm.conf").write_text(start)
            run_opensm(lab)
            before = state(lab, "0")
            for line, expected in [
                ("subnet_timeout 20", set()),
                ("subnet_prefix 0xfe80000000000007", {"address_changed"}),
                (f"partition_config_file {lab.dir}/fewer.conf", {"p_keys_taken"}),
                ("qos_ca_sl2vl 1,0", {"lanes_changed"}),
                ("qos_swe_vlarb_low 0:9,1:8", {"shares_changed"}),
                # A link keeps its VLs until it next comes up.
                ("max_op_vls 1", set()),
            ]:
                with self.subTest(line):
                    (lab.dir / "changed.conf").write_text(start + line)
                    config = lab.dir / "config.toml"
                    config.write_text(lab.run(FABTOP, "import", "changed.conf").stdout)
                    run = fabtop_json(lab, "sweep", "--sm", "--dry-run", "--config", config, host=FIRST_HOST)
                    self.assertEqual({row["kind"] for row in run["summary"] if row["disturbance"]}, expected)
                    self.assertEqual(run["disturbs_traffic"], bool(expected))
            self.assertEqual(state(lab, "0"), before)


class Defaults(unittest.TestCase):
    def notes(self, lab: Lab, file: Path) -> set[str]:
        notes = json.loads(lab.run(FABTOP, "import", file, "--json").stdout)["notes"]
        return {note["option"] for note in notes if note["bears_on_fabric"]}

    def test_the_file_that_opensm_writes_loses_nothing(self) -> None:
        with on_ibsim() as lab:
            lab.run("opensm", "--create-config", "opensm.conf")
            self.assertEqual(self.notes(lab, lab.dir / "opensm.conf"), set())

    def test_a_file_of_nvidias_build_loses_the_features_that_are_on_by_default(self) -> None:
        with on_ibsim() as lab:
            file = lab.dir / "opensm.conf"
            file.write_text("ar_mode 3\nsweep_interval 10\n")
            self.assertEqual(self.notes(lab, file), {"routing_engine", "virt_enabled", "sharp_enabled"})
