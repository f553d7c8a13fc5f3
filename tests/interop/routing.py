"""fabtop's routes on ibsim, read by dump_fts and judged by code that shares nothing with it."""

import unittest

from harness import ROOT, Lab, fabtop, fabtop_json

FILES = sorted((ROOT.parent / "shared" / "fabrics").glob("*.topo"))
SET = 0x02
SWITCH_INFO = 0x12
PORT_INFO = 0x15
# The best bandwidth and max_load among OpenSM's loop-free engines. benches/routing.py measures them again.
OPENSM = {
    "fat-tree2 36": (0.6623, 630),
    "fat-tree3 12 --cut 5": (0.4584, 846),
    "dragonfly-plus 7 12": (0.5835, 246),
    "psmn-x5-qdr.topo": (0.6149, 170),
    "topograph-ndr.topo": (0.5796, 1038),
}


class Routing(unittest.TestCase):
    def test_every_fabric_comes_up_whole_and_free_of_credit_loops(self) -> None:
        self.assertTrue(FILES)
        shapes = [name for name in OPENSM if not name.endswith(".topo")] + ["torus 4 4 4 4", "random 40 5 3"]
        for name, fabric in [(shape, shape) for shape in shapes] + [(file.name, str(file)) for file in FILES]:
            with self.subTest(name), Lab(fabric) as lab:
                fabtop(lab, "sweep", "--sm")
                figures = lab.routes().judge()
                self.assertEqual([lab.inactive_links(), figures["bad_lids"], figures["lost"]], [0, 0, 0])
                self.assertEqual(figures["credit_loop"], 0)
                if name in OPENSM:
                    bandwidth, max_load = OPENSM[name]
                    self.assertGreaterEqual(figures["bandwidth"], 0.99 * bandwidth)
                    self.assertLessEqual(figures["max_load"], 1.1 * max_load)

    def kinds(self, lab: Lab, status: int) -> set[str]:
        findings = fabtop_json(lab, "check", "--routes", "--window", 0.1, status=status)["findings"]
        return {finding["kind"] for finding in findings} - {"no_master"}

    def test_check_finds_the_credit_loop_that_opensm_leaves_and_a_sweep_opens_it(self) -> None:
        with Lab("torus 5 5 1 1") as lab:
            lab.run(*lab.opensm("-o"))
            self.assertEqual(lab.routes().judge()["credit_loop"], 1)
            self.assertIn("credit_loop", self.kinds(lab, 1))
            fabtop(lab, "sweep", "--sm")
            self.assertEqual(lab.routes().judge()["credit_loop"], 0)
            self.assertNotIn("credit_loop", self.kinds(lab, 1))

    def test_check_names_the_routes_that_a_pulled_cable_cuts(self) -> None:
        with Lab("fat-tree2 8") as lab:
            lab.run(*lab.opensm("-o", "-R", "ftree"))
            lab.console('Unlink "S-0002c90300a00003"[8]')
            self.assertGreater(lab.routes().judge()["lost"], 0)
            self.assertIn("lost_route", self.kinds(lab, 1))

    def test_a_second_sweep_sets_no_table(self) -> None:
        with Lab("fat-tree3 6 --cut 5") as lab:
            fabtop(lab, "sweep", "--sm")
            fabtop(lab, "sweep", "--sm", log="sent")
            attributes_set = {attribute for _, method, attribute in lab.sent("sent") if method == SET}
            self.assertEqual(attributes_set - {SWITCH_INFO, PORT_INFO}, set())
