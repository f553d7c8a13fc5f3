"""Dumps of real clusters: the findings against a reading that shares nothing with fabtop, and slurmctld as the judge."""

import getpass
import json
import os
import re
import socket
import subprocess
import tempfile
import unittest
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from harness import FABTOP, ROOT, until

FABRICS = ROOT.parent / "shared" / "fabrics"
NDR = FABRICS / "topograph-ndr.topo"
KINDS_BY_FILE: dict[str, dict[str, int]] = {
    "avakas-qdr.ports": {"slow_link": 1},
    "exporter-fixture-1.ports": {},
    "loginoff-fdr10.topo": {"few_uplinks": 1},
    "psmn-x5-qdr.topo": {"uneven_cabling": 1},
    "selene-compute-hdr.topo": {"few_uplinks": 28},
    "selene-storage-hdr.topo": {"few_uplinks": 7},
    "topograph-ndr.topo": {"missing_rail": 1, "few_uplinks": 12, "swapped_rails": 1},
    "ufm-lab-mixed.topo": {},
}
# These sites name their switches by their tiers, which fabtop does not go by.
TIER_WORDS = {"LEAF": 1, "LG": 1, "SPINE": 2, "CORE": 3}


def fabtop(file: Path, *args: str) -> str:
    done = subprocess.run([FABTOP, "--sim", file, *args], capture_output=True, text=True, check=False)
    if done.returncode > 1:
        raise AssertionError(done.stderr)
    return done.stdout


def cables(file: Path) -> list[tuple[str, str]]:
    """The descriptions at both ends of each cable of each switch."""
    found = []
    switch = None
    for line in file.read_text(errors="replace").splitlines():
        if record := re.match(r'(Switch|Ca)\s.*# "(.*)"', line):
            switch = record[2] if record[1] == "Switch" else None
        elif switch and (port := re.match(r'\[\d+\].*# "(.*)"', line)):
            found.append((switch, port[1]))
    return found


def tier(description: str) -> int:
    is_switch = description.startswith("MF0;")
    return next((number for word, number in TIER_WORDS.items() if word in description), 0) if is_switch else 0


def short_of_uplinks(file: Path) -> set[str]:
    """The switches with fewer uplinks than most that are named like them."""
    uplinks = Counter(near for near, far in cables(file) if tier(far) > tier(near) > 0)
    alike = defaultdict(list)
    for switch in uplinks:
        alike[re.search(r"[A-Z]*(LEAF|LG|SPINE)", switch)[0]].append(switch)  # type: ignore[index]
    short = set()
    for switches in alike.values():
        usual = Counter(uplinks[switch] for switch in switches).most_common(1)[0][0]
        short |= {switch for switch in switches if uplinks[switch] < usual}
    return short


def adapters_by_host(file: Path) -> Counter[str]:
    named = (far for _, far in cables(file) if re.fullmatch(r"\S+ (HCA-|mlx5_)\d+\s*", far))
    return Counter(name.split()[0] for name in named if not name.startswith("localhost"))


class Findings(unittest.TestCase):
    checked: dict[str, Any]

    @classmethod
    def setUpClass(cls) -> None:
        cls.checked = {
            name: json.loads(fabtop(FABRICS / name, "check", "--window", "0.1", "--json")) for name in KINDS_BY_FILE
        }

    def of_kind(self, name: str, kind: str) -> list[Any]:
        return [finding for finding in self.checked[name]["findings"] if finding["kind"] == kind]

    def test_each_file_has_its_findings_and_no_others(self) -> None:
        for name, kinds in KINDS_BY_FILE.items():
            self.assertEqual(Counter(finding["kind"] for finding in self.checked[name]["findings"]), kinds, name)

    def test_the_switches_short_of_uplinks_are_those_that_their_names_tell(self) -> None:
        for name in ["topograph-ndr.topo", "selene-compute-hdr.topo", "selene-storage-hdr.topo"]:
            found = {finding["ports"][0]["name"] for finding in self.of_kind(name, "few_uplinks")}
            self.assertEqual(found, short_of_uplinks(FABRICS / name), name)

    def test_selene_has_its_machines_and_three_tiers(self) -> None:
        file = FABRICS / "selene-compute-hdr.topo"
        self.assertEqual(self.checked[file.name]["coverage"]["hosts"], len(adapters_by_host(file)))
        tiers = re.findall(r"^(\S+) .* tier (\d)", fabtop(file, "topology"), re.MULTILINE)
        self.assertEqual(len(tiers), 666)
        self.assertEqual([name for name, number in tiers if int(number) != tier("MF0;" + name)], [])

    def test_the_hosts_that_lack_a_rail_are_those_with_three_adapters(self) -> None:
        [finding] = self.of_kind(NDR.name, "missing_rail")
        hosts = {port["name"].split()[0] for port in finding["ports"]}
        self.assertEqual(hosts, {host for host, count in adapters_by_host(NDR).items() if count == 3})


class Slurm(unittest.TestCase):
    def places(self, hosts: list[str], topology: str) -> bool:
        """Whether slurmctld finds room for a job on all the hosts. No slurmd runs."""
        with tempfile.TemporaryDirectory() as folder, socket.socket() as no_slurmd:
            no_slurmd.bind(("127.0.0.1", 0))
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", 0))
                port = probe.getsockname()[1]
            settings = [
                "ClusterName=test",
                f"SlurmctldHost={socket.gethostname().split('.')[0]}(127.0.0.1)",
                f"SlurmctldPort={port}",
                f"SlurmdPort={no_slurmd.getsockname()[1]}",
                f"SlurmUser={getpass.getuser()}",
                "AuthType=auth/none",
                "CredType=cred/none",
                "CommunicationParameters=NoCtldInAddrAny",
                f"StateSaveLocation={folder}",
                f"SlurmctldPidFile={folder}/pid",
                "SlurmdTimeout=0",
                "SelectType=select/cons_tres",
                "TopologyPlugin=topology/tree",
                *[f"NodeName={host} NodeAddr=127.0.0.1 State=IDLE" for host in hosts],
                "PartitionName=all Nodes=ALL Default=YES",
            ]
            Path(folder, "slurm.conf").write_text("\n".join(settings) + "\n")
            Path(folder, "topology.conf").write_text(topology)
            env = os.environ | {"SLURM_CONF": f"{folder}/slurm.conf"}

            def client(*argv: str) -> "subprocess.CompletedProcess[str]":
                return subprocess.run(argv, env=env, cwd=folder, capture_output=True, text=True, check=False)

            with subprocess.Popen(["slurmctld", "-D", "-c"], env=env, stderr=subprocess.DEVNULL) as controller:
                try:
                    until("slurmctld answers", lambda: " UP" in client("scontrol", "ping").stdout)
                    return client("sbatch", "--test-only", f"-N{len(hosts)}", "--wrap=true").returncode == 0
                finally:
                    controller.kill()

    def test_a_job_on_every_named_compute_host_is_placed(self) -> None:
        hosts = sorted(host for host in adapters_by_host(NDR) if "dgx" in host)
        self.assertGreater(len(hosts), 100)
        topology = fabtop(NDR, "topology", "--format", "slurm")
        self.assertTrue(self.places(hosts, topology), topology)

    def test_the_judge_refuses_hosts_that_stand_under_each_of_their_leaves(self) -> None:
        hosts = [f"gpu0{number}" for number in range(1, 9)]
        leaves = [
            f"SwitchName={unit}{rail} Nodes=gpu[{span}]"
            for unit, span in [("a", "01-04"), ("b", "05-08")]
            for rail in range(4)
        ]
        self.assertFalse(self.places(hosts, "\n".join([*leaves, "SwitchName=top Switches=a[0-3],b[0-3]", ""])))
        rails = ROOT / "tests" / "hosts" / "cases" / "rails-and-storage.topo"
        self.assertTrue(self.places(hosts, fabtop(rails, "topology", "--format", "slurm")))
