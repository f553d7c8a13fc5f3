"""Draining on ibsim, judged by the tables that dump_fts reads."""

import subprocess
import unittest

from harness import FABTOP, Lab, fabtop, fabtop_json, start_opensm, until

SPINE = "S-0002c90300a00009"
UPLINK = ("S-0002c90300a00003", 5)


def routes_over(lab: Lab, switch: str, port: int | None = None) -> int:
    """How many routes from a switch to an adapter cross the cable, or any cable of the switch."""
    routes = lab.routes()
    ends = {end for end in routes.cables if end[0] == switch and port in (None, end[1])}
    channels = ends | {routes.cables[end] for end in ends}
    leaves = {routes.cables[host][0] for host in routes.host_lids}
    count = 0
    for host, lid in routes.host_lids.items():
        for leaf in leaves:
            path = routes.walk(leaf, lid, host)
            if path is None:
                raise AssertionError(f"LID {lid} is lost from {leaf}")
            count += bool(channels.intersection(path))
    return count


class Maintenance(unittest.TestCase):
    def test_a_drain_takes_the_routes_off_outlasts_a_kill_and_gives_the_balance_back(self) -> None:
        with Lab("fat-tree2 8") as lab:
            attach = f"--attach={lab.dir}/socket"

            def start() -> "subprocess.Popen[bytes]":
                (lab.dir / "socket").unlink(missing_ok=True)
                daemon = lab.start(FABTOP, "daemon", "--sm", "--socket", lab.dir / "socket")
                until("it is master", lambda: "Configured" in lab.run(FABTOP, attach, "sweep").stdout)
                return daemon

            first = start()
            before = lab.routes().judge()
            self.assertGreater(routes_over(lab, *UPLINK), 0)
            done = fabtop_json(lab, attach, "port", "drain", "leaf003:5", "spine001", "--yes")
            self.assertEqual([done["safe_to_pull"], len(done["ports"])], [True, 9])
            self.assertEqual([routes_over(lab, *UPLINK), routes_over(lab, SPINE), lab.inactive_links()], [0, 0, 0])
            self.assertEqual(lab.routes().judge()["credit_loop"], 0)

            first.kill()
            first.wait()
            start()
            self.assertEqual([routes_over(lab, *UPLINK), routes_over(lab, SPINE)], [0, 0])

            fabtop(lab, attach, "port", "undrain", "--where", "state=drained", "--yes")
            until("the balance is back", lambda: lab.routes().judge()["max_load"] == before["max_load"])
            self.assertGreaterEqual(lab.routes().judge()["bandwidth"], 0.97 * before["bandwidth"])

    def test_beside_opensm_a_drain_is_refused_and_sets_nothing(self) -> None:
        with Lab("fat-tree2 8") as lab:
            start_opensm(lab, host="H-0002c90300100004")
            done = lab.run(FABTOP, "port", "drain", "leaf003:5", "--yes", log="sent")
            self.assertEqual(done.returncode, 2)
            self.assertIn("only the master can move routes, and that is node00003", done.stderr)
            self.assertEqual({method for _, method, _ in lab.sent("sent")} & {0x02}, set())
