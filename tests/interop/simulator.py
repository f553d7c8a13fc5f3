"""`fabtop sim` in ibsim's place, under OpenSM, osmtest and infiniband-diags.

FABRICS may name a folder of further .topo files for OpenSM to bring up.
"""

import os
import re
import signal
import socket
import struct
import subprocess
import unittest
from pathlib import Path
from typing import Self

from harness import FABTOP, Lab, start_opensm, until

LEAF = "S-0002c90300a00000"
SPINE = "S-0002c90300a00001"
MIXED = """\
vendid=0x2c9
devid=0xd2f0
switchguid=0x2c90300a00000(2c90300a00000)
Switch 8 "S-0002c90300a00000" # "leaf" enhanced port 0 lid 10 lmc 0
[1] "H-0002c90300100000"[1](2c90300100001) # "alpha" lid 21 4xNDR
[2] "H-0002c90300100010"[1](2c90300100011) # "beta" lid 22 2xHDR
[3] "H-0002c90300100020"[1](2c90300100021) # "gamma" lid 23 4xFDR10
[7] "S-0002c90300a00001"[7] # "spine" lid 11 4xEDR
[8] "S-0002c90300a00001"[8] # "spine" lid 11 4xEDR

switchguid=0x2c90300a00001(2c90300a00001)
Switch 8 "S-0002c90300a00001" # "spine" base port 0 lid 11 lmc 0
[1] "H-0002c90300100030"[1](2c90300100031) # "delta" lid 24 4xQDR
[7] "S-0002c90300a00000"[7] # "leaf" lid 10 4xEDR
[8] "S-0002c90300a00000"[8] # "leaf" lid 10 4xEDR

devid=0x1021
Ca 1 "H-0002c90300100000" # "alpha"
[1](2c90300100001) "S-0002c90300a00000"[1] # lid 21 lmc 0 "leaf" lid 10 4xNDR

Ca 1 "H-0002c90300100010" # "beta"
[1](2c90300100011) "S-0002c90300a00000"[2] # lid 22 lmc 0 "leaf" lid 10 2xHDR

vendid=0x2c9
devid=0x1003
Ca 1 "H-0002c90300100020" # "gamma"
[1](2c90300100021) "S-0002c90300a00000"[3] # lid 23 lmc 0 "leaf" lid 10 4xFDR10

Ca 1 "H-0002c90300100030" # "delta"
[1](2c90300100031) "S-0002c90300a00001"[1] # lid 24 lmc 0 "spine" lid 11 4xQDR
"""


class OurLab(Lab):
    """A lab whose simulator is `fabtop sim`. `text` takes the place of the fabric."""

    def __init__(
        self, fabric: str | Path = "fat-tree2 4", text: str = "", scenario: str = "", tap: bool = True
    ) -> None:
        super().__init__(fabric, tap)
        if text:
            self.net.write_text(text)
        (self.dir / "scenario.toml").write_text(scenario)
        self.log = self.dir / "simulator.log"

    def __enter__(self) -> Self:
        argv = [str(FABTOP), "sim", str(self.net), "--scenario", str(self.dir / "scenario.toml")]
        with self.log.open("w") as log:
            self.sim = subprocess.Popen(argv, env=self.env, stdin=subprocess.PIPE, stdout=log, stderr=log, text=True)
        until("the simulator starts", lambda: "simulator ready" in self.log.read_text() or self.sim.poll() is not None)
        if self.sim.poll() is not None:
            raise AssertionError(self.log.read_text())
        return self

    def command(self, line: str) -> str:
        """Types a command, and waits for what it prints."""
        before = len(self.log.read_text())
        self.console(line)
        until(f"{line} is answered", lambda: len(self.log.read_text()) > before)
        return self.log.read_text()[before:]

    def output(self, *argv: object, host: str | None = None) -> str:
        return str(self.run(*argv, host=host, timeout=60).stdout)

    def counter(self, name: str, *argv: object) -> int:
        shown = self.output("perfquery", *argv)
        found = re.search(rf"^{name}:\.+(\d+)$", shown, re.MULTILINE)
        assert found, shown
        return int(found[1])


class BringUp(unittest.TestCase):
    def bring_up(self, fabric: str | Path, *flags: str) -> dict[str, float]:
        with OurLab(fabric) as lab:
            self.assertEqual(lab.run(*lab.opensm("-o", *flags)).returncode, 0)
            log = (lab.dir / "opensm.log").read_text(errors="replace")
            self.assertIn("SUBNET UP", log)
            self.assertEqual([line for line in log.splitlines() if "ERR " in line][:5], [])
            self.assertEqual(lab.inactive_links(), 0)
            figures: dict[str, float] = lab.routes().judge(patterns=0)
        self.assertEqual((figures["bad_lids"], figures["lost"]), (0, 0))
        return figures

    def test_opensm_brings_up_a_fat_tree_with_qos_and_two_lids_a_port(self) -> None:
        self.assertEqual(self.bring_up("fat-tree2 8", "--qos", "--lmc", "1")["host_ports"], 32)

    def test_opensm_brings_up_files(self) -> None:
        files = [Path(__file__).parents[1] / "files" / "samples" / "small.topo"]
        if folder := os.environ.get("FABRICS"):
            files += sorted(Path(folder).glob("*.topo"))
        for file in files:
            with self.subTest(file.name):
                self.assertGreater(self.bring_up(file)["host_ports"], 0)

    def test_osmtest_passes(self) -> None:
        with OurLab() as lab:
            start_opensm(lab)
            for flow in "ca":
                done = lab.run("osmtest", "-f", flow, "-l", lab.dir / "osmtest.log", host="node00002")
                log = (lab.dir / "osmtest.log").read_text(errors="replace")
                self.assertIn("PASS", done.stdout, done.stdout[-2000:] + log[-2000:])

    def test_a_standby_opensm_takes_over_from_one_that_is_killed(self) -> None:
        with OurLab() as lab:
            master = start_opensm(lab, "-p", "9")
            (lab.dir / "quick.conf").write_text("sminfo_polling_timeout 300\npolling_retry_number 2\n")
            log = lab.dir / "standby.log"
            lab.start("opensm", "-d2", "-F", lab.dir / "quick.conf", "-f", log, "-p", "2", host="node00005")
            until("it stands by", lambda: log.exists() and "Entering STANDBY" in log.read_text())
            master.kill()
            until("it is master", lambda: "priority 2 state 3" in lab.output("sminfo", host="node00003"))


class Diagnostics(unittest.TestCase):
    def test_what_was_loaded_is_shown(self) -> None:
        with OurLab(text=MIXED) as lab:
            start_opensm(lab)
            found = lab.output("ibnetdiscover")
            for end in [
                '"alpha" lid 21 4xNDR',
                '"beta" lid 22 2xHDR',
                '"gamma" lid 23 4xFDR10',
                '"delta" lid 24 4xQDR',
            ]:
                self.assertIn(end, found)
            links = lab.output("iblinkinfo")
            self.assertRegex(links, r'4X\s+106.25 Gbps Active/\s+LinkUp.*"alpha"')
            self.assertNotIn("Could be", links)
            self.assertEqual(
                re.findall(r'"(\w+)"', lab.output("ibtracert", 21, 24)), ["alpha", "leaf", "spine", "delta", "delta"]
            )
            self.assertIn("spine", lab.output("smpquery", "-c", "nodedesc", 10, "0,7", host="beta"))
            self.assertIn("gamma", lab.output("smpquery", "-D", "nodedesc", "0", host="gamma"))

    def test_what_was_injected_is_shown(self) -> None:
        with OurLab(text=MIXED) as lab:
            start_opensm(lab)
            self.assertIn(
                "0 ports have errors", lab.output("ibqueryerrors", "-s", "PortXmitDiscards,PortRcvSwitchRelayErrors")
            )
            lab.command(f'PerformanceSet "{LEAF}"[2] PortCounters.SymbolErrorCounter=70000')
            lab.command(f'PerformanceSet "{LEAF}"[3] PortCounters.LinkDownedCounter=7')
            lab.command(f'PerformanceSet "{LEAF}"[5] PortCountersExtended.PortXmitData=0x123456789')
            lab.command(f'PerformanceSet "{LEAF}"[5] PortRcvErrorDetails.PortLoopingErrors=3')
            self.assertRegex(lab.output("ibqueryerrors"), r"port 2: \[SymbolErrorCounter == 65535")
            self.assertEqual(lab.counter("PortXmitData", 10, 5), 0xFFFFFFFF)
            self.assertEqual(lab.counter("PortXmitData", "-x", 10, 5), 0x123456789)
            self.assertEqual(lab.counter("PortLoopingErrors", "--rcverr", 10, 5), 3)
            self.assertEqual(lab.counter("LinkDownedCounter", "-a", 10), 7)
            lab.output("perfquery", "-R", 10, 255, "0x1")
            self.assertEqual(lab.counter("SymbolErrorCounter", 10, 2), 0)
            self.assertEqual(lab.counter("LinkDownedCounter", 10, 3), 7)

            lab.command(f'Error "{SPINE}" 100 16')
            self.assertNotIn("spine", lab.output("smpquery", "nodedesc", 11))
            self.assertIn("NumPorts", lab.output("smpquery", "nodeinfo", 11))
            lab.command(f'Error "{SPINE}" 0')
            self.assertIn("spine", lab.output("smpquery", "nodedesc", 11))

    def test_traps_make_opensm_reroute_and_the_load_moves(self) -> None:
        scenario = '[[traffic]]\npattern = "incast"\nhosts = ["alpha", "beta"]\nto = "delta"\n'
        with OurLab(text=MIXED, scenario=scenario) as lab:
            start_opensm(lab, "-s", "0")

            def busy(port: int) -> bool:
                before = lab.counter("PortXmitData", "-x", 10, port)
                after = lab.counter("PortXmitData", "-x", 10, port)
                return after - before > 10**5

            until("traffic flows", lambda: busy(7) or busy(8))
            used, spare = (7, 8) if busy(7) else (8, 7)
            self.assertFalse(busy(spare))
            self.assertGreater(lab.counter("PortXmitWait", 10, used), 0)
            self.assertEqual(lab.counter("PortXmitWait", 11, 1), 0)
            lab.command(f'Unlink "{LEAF}"[{used}]')
            until("the load moves", lambda: busy(spare))
            self.assertRegex(lab.output("iblinkinfo"), rf"\s{used}\[  \] ==\(\s+Down/ Polling")
            lab.command(f'ReLink "{LEAF}"')
            until("the link is active again", lambda: lab.inactive_links() == 0)
            self.assertNotRegex(lab.output("iblinkinfo"), rf"\s{used}\[  \] ==\(\s+Down")

    def test_ibportstate_mends_a_narrow_link(self) -> None:
        scenario = '[[event]]\nfault = "degrade"\nport = "leaf:7"\nwidth = "1x"\nuntil_reset = true\n'
        with OurLab(text=MIXED, scenario=scenario) as lab:
            start_opensm(lab)
            self.assertRegex(lab.output("iblinkinfo"), r"7\[  \] ==\( 1X.*Could be 4X")
            lab.output("ibportstate", 10, 7, "reset")
            until("it is wide", lambda: re.search(r"10\s+7\[  \] ==\( 4X.*Active", lab.output("iblinkinfo")))

    def test_an_m_key_that_opensm_sets_keeps_others_out(self) -> None:
        with OurLab(text=MIXED) as lab:
            (lab.dir / "keys.conf").write_text("m_key 0x1234\nm_key_protection_level 2\nm_key_lease_period 0\n")
            start_opensm(lab, "-F", str(lab.dir / "keys.conf"))
            self.assertNotIn("beta", lab.output("smpquery", "nodedesc", 22))
            self.assertIn("beta", lab.output("smpquery", "-y", "0x1234", "nodedesc", 22))
            until("the trap is logged", lambda: "num:256" in (lab.dir / "opensm.log").read_text())


class BadClients(unittest.TestCase):
    def connect(self, lab: OurLab, pid: int) -> tuple[socket.socket, socket.socket]:
        """A client's control and data sockets, made as ibsim's library makes them."""
        control = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        data = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        control.bind(f"\0{lab.dir.name}:ctl{pid}\0")
        data.bind(f"\0{lab.dir.name}:in{pid}\0")
        control.connect(f"\0{lab.dir.name}:ctl\0")
        control.settimeout(30)
        control.send(struct.pack("=5I60x", 0xDEADBEEF, 0, 1, 44, pid))
        data.connect(f"\0{lab.dir.name}:out{struct.unpack_from('=I', control.recv(80), 16)[0]}\0")
        data.settimeout(0.5)
        return control, data

    def test_a_client_that_stalls_or_sends_garbage_harms_no_other(self) -> None:
        with OurLab(text=MIXED) as lab:
            control, data = self.connect(lab, 1)
            for size in [0, 1, 79, 80, 81, 287, 288, 289, 5000]:
                control.send(b"\xa5" * size)
                data.send(b"\xa5" * size)
            for _ in range(2000):
                control.send(struct.pack("=4I64x", 0xDEADBEEF, 0, 7, 64))
            node_info = struct.pack(">24xQ4B12xH14x2H220x", 256, 1, 0x81, 1, 1, 0x11, 0xFFFF, 0xFFFF)
            with self.assertRaises(TimeoutError):
                for _ in range(100_000):
                    data.send(node_info)
            self.assertIn("delta", lab.output("ibnetdiscover"))
            self.assertEqual(data.recv(288)[35], 0x81)

    def test_a_stopped_or_killed_opensm_harms_no_other(self) -> None:
        with OurLab(text=MIXED) as lab:
            manager = start_opensm(lab, host="alpha")
            manager.send_signal(signal.SIGSTOP)
            self.assertNotEqual(lab.run("sminfo", "-t", "200", host="beta").returncode, 0)
            self.assertIn("IsSM\n", lab.output("smpquery", "portinfo", 21, host="beta"))
            manager.kill()
            until("IsSM goes", lambda: "IsSM\n" not in lab.output("smpquery", "portinfo", 21, host="beta"))
            start_opensm(lab, host="alpha")

    def test_an_unknown_host_is_refused_with_its_name(self) -> None:
        with OurLab(text=MIXED) as lab:
            self.assertNotEqual(lab.run("ibnetdiscover", host="omega").returncode, 0)
            self.assertIn("no node is named `omega`", lab.log.read_text())

    def test_debians_ibsim_run_works_as_it_is(self) -> None:
        with OurLab(text=MIXED, tap=False) as lab:
            found = subprocess.check_output(["ibsim-run", "ibhosts"], env=lab.env, cwd=lab.dir, text=True)
            self.assertEqual(len(found.splitlines()), 4)
