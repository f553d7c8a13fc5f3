"""fabtop's subnet manager on ibsim, alone and beside OpenSM, judged by infiniband-diags."""

import re
import signal
import subprocess
import time
import unittest

from harness import FABTOP, ROOT, Lab, fabtop, fabtop_json, start_opensm, until

FIRST_PORT = 0x0002C90300100001
OTHER_HOST, OTHER_PORT = "H-0002c90300100020", 0x0002C90300100021
LEAF = "S-0002c90300a00003"
SET_TABLE = (0x81, 0x02, 0x19)
PARTITIONS = """
Default = 0x7fff, ipoib : ALL=full ;
storage = 0x10 : ALL_CAS=limited, 0x0002c90300100005=full ;
secret = 0x20 : 0x0002c90300100005=full, 0x0002c90300100031=full ;
"""


def daemon(lab: Lab, *flags: object) -> "subprocess.Popen[bytes]":
    return lab.start(FABTOP, "daemon", "--sm", *flags, log="sent")


def master(lab: Lab) -> int | None:
    """The port GUID of the SM that a third host is told to use, if that answers as master."""
    answer = lab.run("sminfo", "-t", 100, host="H-0002c90300100008").stdout
    found = re.search(r"sm guid (0x\w+).*SMINFO_MASTER", answer)
    return int(found[1], 16) if found else None


def own_state(lab: Lab) -> str:
    """What the SM on the first host says of itself."""
    return lab.run("sminfo", "-t", 100, "-G", hex(FIRST_PORT), host="H-0002c90300100008").stdout


def lids(lab: Lab) -> dict[object, int]:
    routes = lab.routes()
    return dict([*routes.switch_lids.items(), *routes.host_lids.items()])


def pkeys(lab: Lab, *target: object) -> set[int]:
    table = lab.run("smpquery", "pkeys", *target).stdout
    return {key for word in re.findall(r"0x[0-9a-f]{4}", table) if (key := int(word, 16)) & 0x7FFF}


def sound(lab: Lab, hosts: int = 32) -> bool:
    figures = lab.routes().judge(patterns=1)
    faults = lab.inactive_links() + sum(figures[name] for name in ("bad_lids", "lost", "credit_loop"))
    return not faults and figures["host_ports"] == hosts


class Manager(unittest.TestCase):
    def test_takeover_from_a_killed_opensm_keeps_lids_tables_and_partitions(self) -> None:
        with Lab("fat-tree2 8") as lab:
            (lab.dir / "partitions.conf").write_text(PARTITIONS)
            opensm = start_opensm(lab, "-p", "5", "-P", str(lab.dir / "partitions.conf"), host=OTHER_HOST)
            before = lids(lab)
            keys = {lid: pkeys(lab, lid) for lid in before.values()}
            self.assertIn({0xFFFF, 0x8010, 0x8020}, keys.values())
            daemon(lab)
            until("fabtop stands by", lambda: "SMINFO_STANDBY" in own_state(lab))
            self.assertEqual({method for _, method, _ in lab.sent("sent")} & {0x02}, set())

            opensm.kill()
            killed = time.monotonic()
            until("fabtop is master", lambda: master(lab) == FIRST_PORT)
            print(f"takeover in {time.monotonic() - killed:.1f} s ", end="", flush=True)
            self.assertLess(time.monotonic() - killed, 10)
            until("the fabric is sound", lambda: sound(lab))
            self.assertEqual((lids(lab), {lid: pkeys(lab, lid) for lid in before.values()}), (before, keys))
            self.assertNotIn(SET_TABLE, lab.sent("sent"))
            findings = fabtop_json(lab, "--attach", "check", "--window", 1, status=1)["findings"]
            self.assertIn("unconfigured_partitions", [finding["kind"] for finding in findings])

    def test_handover_in_both_directions_changes_no_lid(self) -> None:
        with Lab("fat-tree2 8") as lab:
            first = daemon(lab, "--priority", 2)
            until("the fabric is up", lambda: sound(lab))
            before = lids(lab)
            start_opensm(lab, "-p", "7", host=OTHER_HOST)
            until("OpenSM is master", lambda: master(lab) == OTHER_PORT and "SMINFO_STANDBY" in own_state(lab))
            self.assertEqual(lids(lab), before)

            first.terminate()
            self.assertEqual(first.wait(30), 0)
            daemon(lab, "--priority", 9)
            until("fabtop is master", lambda: master(lab) == FIRST_PORT)
            until("OpenSM stands by", lambda: "SMINFO_STANDBY" in lab.run("sminfo", "-G", hex(OTHER_PORT)).stdout)
            self.assertTrue(sound(lab))
            self.assertEqual(lids(lab), before)

    def test_handover_to_an_opensm_that_already_stands_by(self) -> None:
        with Lab("fat-tree2 8") as lab:
            (lab.dir / "fabtop.toml").write_text("sm.priority = 9")
            ours = daemon(lab, "--config", "fabtop.toml")
            until("the fabric is up", lambda: sound(lab))
            before = lids(lab)
            lab.start(*lab.opensm("-d2", "-p", "7"), host=OTHER_HOST)
            until("OpenSM stands by", lambda: "SMINFO_STANDBY" in lab.run("sminfo", "-G", hex(OTHER_PORT)).stdout)
            (lab.dir / "fabtop.toml").write_text("sm.priority = 2")
            ours.send_signal(signal.SIGHUP)
            until("OpenSM is master", lambda: master(lab) == OTHER_PORT and "SMINFO_STANDBY" in own_state(lab))
            self.assertEqual(lids(lab), before)

    def test_an_opensm_of_lower_priority_stands_by_and_takes_over_in_its_turn(self) -> None:
        with Lab("fat-tree2 8") as lab:
            ours = daemon(lab, "--priority", 5)
            until("the fabric is up", lambda: sound(lab))
            before = lids(lab)
            (lab.dir / "opensm.conf").write_text("sminfo_polling_timeout 500\npolling_retry_number 2\n")
            lab.start(*lab.opensm("-F", str(lab.dir / "opensm.conf")), host=OTHER_HOST)
            until("OpenSM stands by", lambda: "SMINFO_STANDBY" in lab.run("sminfo", "-G", hex(OTHER_PORT)).stdout)
            time.sleep(3)
            self.assertEqual(master(lab), FIRST_PORT)
            ours.kill()
            until("OpenSM is master", lambda: master(lab) == OTHER_PORT)
            self.assertEqual(lids(lab), before)

    def test_smpquery_shows_the_configured_partitions(self) -> None:
        with Lab("fat-tree2 8") as lab:
            (lab.dir / "partitions.conf").write_text(PARTITIONS)
            fabtop(lab, "sweep", "--sm", "--partitions", "partitions.conf")
            expected = {3: {0xFFFF, 0x8010, 0x8020}, 4: {0xFFFF, 0x10}}
            for port, keys in expected.items():
                self.assertEqual((pkeys(lab, "-D", f"0,1,{port}"), pkeys(lab, "-D", "0,1", port)), (keys, keys))

    def test_real_partition_files_give_the_tables_that_opensm_gives(self) -> None:
        files = sorted((ROOT.parent / "shared" / "configs").glob("*partitions*"))
        self.assertTrue(files)
        for file in files:
            tables = []
            for manager in ("opensm", "fabtop"):
                with Lab("fat-tree2 4") as lab:
                    if manager == "opensm":
                        lab.run(*lab.opensm("-o", "-P", str(file)))
                    else:
                        fabtop(lab, "sweep", "--sm", "--partitions", file)
                    tables.append([pkeys(lab, "-D", route) for route in ("0", "0,1", "0,1,2", "0,1,3,2,1")])
            self.assertEqual(tables[0], tables[1], file.name)

    def test_the_fabric_comes_up_whole_when_several_switches_lose_a_tenth(self) -> None:
        with Lab("fat-tree2 8") as lab:
            lossy = [f"S-0002c90300a0000{number:x}" for number in (0, 3, 5, 8, 10)]
            for switch in lossy:
                lab.console(f'Error "{switch}" 10')
            done = lab.run(FABTOP, "sweep", "--sm", "--json")
            for switch in lossy:
                lab.console(f'Error "{switch}" 0')
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
            self.assertTrue(sound(lab))

    def test_unlink_relink_and_kill_9_need_no_help(self) -> None:
        with Lab("fat-tree2 8") as lab:
            first = daemon(lab)
            until("the fabric is up", lambda: sound(lab))
            before = lids(lab)
            for target, hosts in ((f'"{LEAF}"[6]', 32), (f'"{LEAF}"[2]', 31), (f'"{LEAF}"', 28)):
                lab.console(f"Unlink {target}")
                until(f"routes avoid {target}", lambda left=hosts: sound(lab, left))  # type: ignore[misc]
                lab.console(f"ReLink {target}")
                until(f"{target} is back", lambda: sound(lab))
            self.assertEqual(lids(lab), before)

            first.kill()
            first.wait()
            written = lab.sent("sent").count(SET_TABLE)
            daemon(lab)
            until("it is master again", lambda: master(lab) == FIRST_PORT)
            self.assertTrue(fabtop_json(lab, "--attach", "sweep")["configured"])
            self.assertEqual((lids(lab), lab.sent("sent").count(SET_TABLE)), (before, written))
