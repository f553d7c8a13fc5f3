"""The hardware transport and `fabtop doctor` on ibsim, also disguised as adapters that ibsim cannot be."""

import subprocess
import unittest
from typing import Any

from harness import FABTOP, ROOT, Lab, fabtop, fabtop_json, start_opensm, until

FABRIC = "fat-tree2 4"
NODES = 14
OTHER_HOST = "H-0002c90300100002"
SET = 0x02
TRAP_REPRESS = 0x07


def disguise(lab: Lab, adapter: str) -> None:
    """Programs that start from now on see the adapter that odd-adapter.c describes, if they load libibumad as we do."""
    build = ["cc", "-shared", "-fPIC", str(ROOT / "tests/interop/odd-adapter.c"), "-o"]
    library = lab.dir / "odd.so"
    preload = lab.dir / "load-odd.so"
    subprocess.run([*build, library, "-Wl,--no-as-needed", "-libumad"], check=True)
    subprocess.run([*build, preload, f'-DLOAD_INSTEAD="{library}"'], check=True)
    lab.preload += f":{preload}"
    lab.env["ODD_ADAPTER"] = adapter


def problems(report: Any) -> dict[str, str]:
    """Whether verbs work depends on the build."""
    checks = (check for check in report["checks"] if check["name"] != "verbs")
    return {check["name"]: check["verdict"] for check in checks if check["verdict"] != "ok"}


class Adapter(unittest.TestCase):
    def test_doctor_before_during_and_after_opensm(self) -> None:
        with Lab(FABRIC) as lab:
            self.assertEqual(problems(fabtop_json(lab, "doctor", status=1)), {"link": "failed", "master SM": "failed"})
            opensm = start_opensm(lab, "-p", "7", host=OTHER_HOST)
            report = fabtop_json(lab, "doctor", log="sent")
            self.assertEqual(report["chosen"], "ibsim0:1")
            self.assertEqual(problems(report), {})
            (port,) = report["ports"]
            ibstat = lab.run("ibstat").stdout
            for line in [f"Base lid: {port['lid']}\n", f"SM lid: {port['sm_lid']}\n", f"Port GUID: {port['guid']}\n"]:
                self.assertIn(line, ibstat)
            self.assertIn(f"at LID {port['sm_lid']}, with priority 7", fabtop(lab, "doctor"))
            self.assertNotIn(SET, [method for _, method, _ in lab.sent("sent")])
            opensm.terminate()
            opensm.wait()
            self.assertEqual(problems(fabtop_json(lab, "doctor", status=1)), {"master SM": "failed", "SA": "failed"})

    def test_a_virtual_function_finds_the_fabric_through_the_sa(self) -> None:
        with Lab(FABRIC) as lab:
            start_opensm(lab, host=OTHER_HOST)
            disguise(lab, "virtual")
            report = fabtop_json(lab, "doctor")
            self.assertEqual((report["chosen"], problems(report)["QP0"]), ("mlx5_1:1", "warning"))
            self.assertEqual(len(fabtop_json(lab, "topology")["nodes"]), NODES)
            refused = lab.run(FABTOP, "sweep", "--sm")
            self.assertEqual(refused.returncode, 2)
            self.assertIn("cannot send SMPs", refused.stderr)

    def test_a_manager_with_qp0_on_another_device_serves_until_the_device_is_removed(self) -> None:
        with Lab(FABRIC) as lab:
            disguise(lab, "split")
            self.assertIn("mlx5_1:1 (with QP0 on smi0:1)", fabtop(lab, "doctor", status=1))
            daemon = lab.start(FABTOP, "daemon", "--sm", log="sent")

            def records() -> int:
                return str(lab.run("saquery", host=OTHER_HOST).stdout).count("NodeRecord dump")

            until("the SA lists every node", lambda: records() == NODES)
            self.assertIn("SMINFO_MASTER", lab.run("sminfo", host=OTHER_HOST).stdout)
            self.assertIn("SMINFO_MASTER", lab.run("sminfo", "-D", "0,1,1", host=OTHER_HOST).stdout)
            lab.console('Unlink "H-0002c90300100004"[1]')
            until("the trap is repressed", lambda: TRAP_REPRESS in [method for _, method, _ in lab.sent("sent")])
            until("the SA has forgotten the host", lambda: records() == NODES - 1)

            (lab.dir / "removed").touch()
            self.assertEqual(daemon.wait(60), 2)
            self.assertRegex((lab.dir / "child0.err").read_text(), r"(mlx5_1|smi0):1 is gone")
