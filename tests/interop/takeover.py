"""Who is master, with the real OpenSM as the other manager. M_Keys and vendors' features need `fabtop sim`."""

import signal
import time
import unittest

from harness import Lab, fabtop_json, start_opensm, until
from manager import FIRST_PORT, LEAF, OTHER_HOST, OTHER_PORT, daemon, lids, master, own_state, pkeys, sound
from simulator import OurLab

THIRD_HOST = "H-0002c90300100008"
SET = 0x02
REBOOT_AND_NEWCOMER = """
wait_for_sm = true
event = [
    { fault = "power-off", node = "node00015" },
    { at = "15s", fault = "power-off", node = "leaf003" },
    { at = "16s", fault = "power-on", node = "leaf003" },
    { at = "16s", fault = "power-on", node = "node00015" },
]
"""


def opensm_log(lab: Lab) -> str:
    return (lab.dir / "opensm.log").read_text(errors="replace")


def our_log(lab: Lab) -> str:
    """Of the program that was started last."""
    return (lab.dir / f"child{len(lab.children) - 1}.err").read_text()


def we_have_set_something(lab: Lab) -> bool:
    return any(method == SET for _, method, _ in lab.sent("sent"))


def write_keys(lab: Lab, text: str) -> None:
    (lab.dir / "keys").write_text(text)
    (lab.dir / "keys").chmod(0o600)
    (lab.dir / "fabtop.toml").write_text("keys_file = 'keys'")


class Takeover(unittest.TestCase):
    def test_a_default_opensm_with_a_higher_guid_stays_master_until_it_dies(self) -> None:
        with Lab("fat-tree2 8") as lab:
            opensm = start_opensm(lab, "-s", "1", host=OTHER_HOST)
            before = lids(lab)
            daemon(lab)
            until("fabtop stands by", lambda: "is now standby" in our_log(lab))
            opensm.send_signal(signal.SIGHUP)
            time.sleep(4)
            self.assertEqual(master(lab), OTHER_PORT)
            self.assertIn("SMINFO_NOTACT", own_state(lab))
            self.assertNotIn("Entering STANDBY", opensm_log(lab))
            self.assertFalse(we_have_set_something(lab))

            opensm.kill()
            until("fabtop is master", lambda: master(lab) == FIRST_PORT, seconds=10)
            self.assertEqual(lids(lab), before)

    def test_an_explicit_priority_of_zero_wins_by_its_guid(self) -> None:
        with Lab("fat-tree2 8") as lab:
            start_opensm(lab, "-s", "0", host=OTHER_HOST)
            daemon(lab, "--priority", 0)
            until("fabtop is master", lambda: master(lab) == FIRST_PORT, seconds=20)

    def test_a_raised_priority_reaches_an_opensm_that_never_sweeps_by_the_clock(self) -> None:
        with Lab("fat-tree2 8") as lab:
            start_opensm(lab, "-s", "0", "-p", "5", host=OTHER_HOST)
            (lab.dir / "fabtop.toml").write_text("sm.priority = 1")
            ours = daemon(lab, "--config", "fabtop.toml")
            until("fabtop stands by", lambda: "SMINFO_STANDBY" in own_state(lab))
            time.sleep(2)
            (lab.dir / "fabtop.toml").write_text("sm.priority = 9")
            ours.send_signal(signal.SIGHUP)
            until("fabtop is master", lambda: master(lab) == FIRST_PORT, seconds=20)

    def test_a_stopped_opensm_is_waited_for_and_gets_the_fabric_back_if_it_was_not(self) -> None:
        with Lab("fat-tree2 8") as lab:
            opensm = start_opensm(lab, host=OTHER_HOST)
            before = lids(lab)
            (lab.dir / "fabtop.toml").write_text("sm.master_timeout = '20s'")
            daemon(lab, "--config", "fabtop.toml")
            until("fabtop stands by", lambda: "is now standby" in our_log(lab))
            opensm.send_signal(signal.SIGSTOP)
            time.sleep(8)
            opensm.send_signal(signal.SIGCONT)
            time.sleep(3)
            self.assertIn("does not answer but may be alive", our_log(lab))
            self.assertEqual((master(lab), we_have_set_something(lab)), (OTHER_PORT, False))

            opensm.send_signal(signal.SIGSTOP)
            until("fabtop is master", lambda: master(lab) == FIRST_PORT)
            opensm.send_signal(signal.SIGCONT)
            until("OpenSM is master again", lambda: master(lab) == OTHER_PORT and "SMINFO_NOTACT" in own_state(lab))
            self.assertNotIn("Entering STANDBY", opensm_log(lab))
            self.assertEqual((lids(lab), sound(lab)), (before, True))

    def test_hosts_that_are_off_when_opensm_dies_get_their_own_lids_back(self) -> None:
        with Lab("fat-tree2 8") as lab:
            opensm = start_opensm(lab, host=OTHER_HOST)
            before = lids(lab)
            daemon(lab)
            until("fabtop stands by", lambda: "is now standby" in our_log(lab))
            hosts = ["H-0002c90300100012", "H-0002c90300100026"]
            for host in hosts:
                lab.console(f'Unlink "{host}"[1]')
                lab.console(f'Baselid "{host}"[1] 0')
            until("OpenSM has let them go", lambda: sound(lab, 30))
            opensm.kill()
            until("fabtop is master", lambda: master(lab) == FIRST_PORT)
            for present, host in enumerate(reversed(hosts), start=31):
                lab.console(f'ReLink "{host}"[1]')
                until(f"{host} is up", lambda count=present: sound(lab, count))  # type: ignore[misc]
            self.assertEqual(lids(lab), before)

    def test_without_opensms_m_key_a_higher_priority_leaves_it_master_and_with_the_key_takes_over(self) -> None:
        for protection in (0, 1):
            with OurLab("fat-tree2 8") as lab:
                (lab.dir / "opensm.conf").write_text(f"m_key 0x5ec2e7\nm_key_protection_level {protection}\n")
                start_opensm(lab, "-F", str(lab.dir / "opensm.conf"), "-s", "1", host=OTHER_HOST)
                write_keys(lab, "")
                ours = daemon(lab, "--priority", 10, "--config", "fabtop.toml")
                until("fabtop names the key", lambda: "no m_key is set" in our_log(lab))
                lab.command(f'Unlink "{LEAF}"[6]')
                until("OpenSM has mended the routes", lambda: sound(lab))
                time.sleep(3)
                self.assertEqual((master(lab), we_have_set_something(lab)), (OTHER_PORT, False))
                findings = fabtop_json(lab, "--attach", "check", "--window", 1, status=1)["findings"]
                self.assertIn("cannot_manage", [finding["kind"] for finding in findings])

                write_keys(lab, "m_key = 0x5ec2e7")
                ours.send_signal(signal.SIGHUP)
                until("fabtop is master", lambda: master(lab) == FIRST_PORT)
                lab.command(f'Unlink "{LEAF}"[7]')
                until("fabtop has mended the routes", lambda: sound(lab))
                self.assertNotIn("5ec2e7", our_log(lab))

    def test_opensms_own_files_of_keys_open_a_fabric_that_answers_nothing_without_them(self) -> None:
        with OurLab("fat-tree2 8") as lab:
            (lab.dir / "opensm.conf").write_text("m_key 0x5ec2e7\nm_key_protection_level 2\n")
            opensm = start_opensm(lab, "-F", str(lab.dir / "opensm.conf"), host=OTHER_HOST)
            opensm.terminate()
            opensm.wait(60)
            (lab.dir / "guid2mkey").chmod(0o600)
            (lab.dir / "fabtop.toml").write_text("guid2mkey_file = 'guid2mkey'\nneighbors_file = 'neighbors'")
            report = fabtop_json(lab, "sweep", "--sm", "--config", "fabtop.toml")
            self.assertEqual((report["fabric"]["cables"], report["problems"]), (64, []))
            answer = lab.run("smpquery", "-y", "0x5ec2e7", "-D", "portinfo", "0,1,2", host=THIRD_HOST).stdout
            self.assertRegex(answer, r"ProtectBits:\.+2")

    def test_adaptive_routing_keeps_a_higher_priority_out(self) -> None:
        with OurLab("fat-tree2 8", scenario="[[event]]\nfault = 'adaptive-routing'\nnode = 'spine001'") as lab:
            start_opensm(lab, "-s", "1", host=OTHER_HOST)
            daemon(lab, "--priority", 10)
            until("fabtop says why it keeps out", lambda: "adaptive routing on 1 switch" in our_log(lab))
            time.sleep(3)
            self.assertEqual((master(lab), we_have_set_something(lab)), (OTHER_PORT, False))

    def test_opensms_partitions_hold_for_a_rebooted_switch_and_a_new_host(self) -> None:
        with OurLab("fat-tree2 8", scenario=REBOOT_AND_NEWCOMER) as lab:
            partitions = lab.dir / "partitions.conf"
            partitions.write_text("Default=0x7fff: ALL=limited, SELF=full;\na=0x10: 0x0002c9030010001b=full;\n")
            opensm = start_opensm(lab, "-P", str(partitions), host=OTHER_HOST)
            daemon(lab)
            until("fabtop stands by", lambda: "is now standby" in our_log(lab))
            opensm.kill()
            until("fabtop is master", lambda: master(lab) == FIRST_PORT)
            self.assertNotIn("leaf003", lab.log.read_text(), "the switch must reboot under fabtop")
            until("all is up", lambda: sound(lab))

            leaf = lids(lab)[LEAF]
            self.assertEqual([pkeys(lab, leaf, port) for port in (2, 3)], [{0x7FFF, 0x8010}, {0x7FFF}])
            for port in (2, 3):
                shown = lab.run("smpquery", "portinfo", leaf, port).stdout
                self.assertRegex(shown, r"PartEnforceInb:\.+1\nPartEnforceOutb:\.+1")
