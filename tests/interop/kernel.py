"""The real binary on a real kernel: Debian's, under QEMU's software emulation, with soft-RoCE and no network.

tests/kernel/init is what the guest does. .ci/kernel-setup installs what this needs.
"""

import base64
import io
import json
import shutil
import subprocess
import tarfile
import tempfile
import unittest
from pathlib import Path
from typing import Any

import qemu
from harness import FABTOP, ROOT

MODULES = ["crc32_generic", "udp_tunnel", "ip6_udp_tunnel", "ib_core", "ib_uverbs", "rdma_rxe", "ib_umad", "dummy"]


def build_with_verbs(scratch: Path) -> Path:
    """Cargo gives both builds one path, so the plain binary, which other tests use, is put back."""
    plain = FABTOP.with_name("fabtop-without-verbs")
    built = scratch / "fabtop"
    shutil.copy2(FABTOP, plain)
    try:
        command = ["cargo", "build", "--features", "verbs", "--message-format", "json-render-diagnostics"]
        messages = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
        (path,) = filter(None, (json.loads(line).get("executable") for line in messages))
        subprocess.run(["strip", "-o", built, path], check=True)
    finally:
        plain.replace(FABTOP)
    return built


def make_root(scratch: Path) -> Path:
    root = scratch / "root"
    programs = [build_with_verbs(scratch), qemu.installed("rdma")]
    libraries = [qemu.LIBRARIES / "libibumad.so.3", *qemu.LIBRARIES.glob("libibverbs/librxe-*.so")]
    qemu.make_root(root, ROOT / "tests/kernel/init", programs, libraries)
    for module in MODULES:
        shutil.copy(qemu.kernel_module(module), root / "modules")
    for folder in ["out", "etc/libibverbs.d"]:
        (root / folder).mkdir()
    shutil.copy("/etc/libibverbs.d/rxe.driver", root / "etc/libibverbs.d")
    return root


def boot(scratch: Path) -> dict[str, str]:
    """What the guest left in its folder of results, by file name."""
    console = scratch / "console"
    results = scratch / "results"
    command = [*qemu.command(make_root(scratch), console, 768), "-serial", f"file:{results}"]
    try:
        subprocess.run(command, env=qemu.ENVIRONMENT, stdin=subprocess.DEVNULL, timeout=420, check=True)
        with tarfile.open(fileobj=io.BytesIO(base64.b64decode(results.read_bytes()))) as archive:
            files = {Path(member.name).name: archive.extractfile(member) for member in archive}
            return {name: file.read().decode() for name, file in files.items() if file}
    except (subprocess.TimeoutExpired, tarfile.ReadError) as error:
        raise AssertionError(f"the guest did not finish:\n{console.read_text(errors='replace')[-3000:]}") from error


class Guest(unittest.TestCase):
    files: dict[str, str]

    @classmethod
    def setUpClass(cls) -> None:
        with tempfile.TemporaryDirectory(prefix="fabtop-kernel-") as scratch:
            cls.files = boot(Path(scratch))

    def output(self, run: str, status: int) -> str:
        out = self.files[f"{run}.out"]
        err = self.files[f"{run}.err"]
        self.assertEqual(int(self.files[f"{run}.status"]), status, out + err)
        return err if status == 2 else out

    def report(self, run: str, status: int = 0) -> Any:
        return json.loads(self.output(run, status))

    def checks(self, run: str) -> dict[str, Any]:
        return {check["name"]: check for check in self.report(run, 1)["checks"]}

    def test_each_missing_piece_is_named_with_its_fix(self) -> None:
        self.assertIn("--demo", self.checks("no-adapter")["port"]["fix"])
        self.assertIn("libibumad3", self.checks("no-library")["libibumad"]["fix"])
        self.assertRegex(self.output("no-library-topology", 2), "libibumad could not be loaded.*--demo")
        self.assertIn("modprobe ib_umad", self.output("no-module", 2))
        self.assertRegex(self.output("no-permission", 2), "no permission to open rxe0:1.*/dev/infiniband/umad")
        self.assertRegex(self.output("no-permission-topology", 2), "no permission to open rxe0:1.*--demo")
        self.assertRegex(self.output("no-adapter-topology", 2), "no InfiniBand adapter.*--demo")
        self.assertIn("ulimit -l", self.output("no-memory", 2))
        self.assertIn("one of rxe0:1", self.output("wrong-port", 2))

    def test_doctor_lists_the_ethernet_port_and_finds_verbs(self) -> None:
        (port,) = self.report("doctor", 1)["ports"]
        self.assertEqual((port["device"], port["link_layer"], port["state"]), ("rxe0", "Ethernet", "Active"))
        self.assertIn("fd00::1", port["gids"])
        verdicts = {name: check["verdict"] for name, check in self.checks("doctor").items()}
        self.assertEqual(verdicts, {"libibumad": "ok", "port": "failed", "verbs": "ok"})
        self.assertRegex(self.output("doctor-text", 1), r"rxe0:1 +Ethernet +Active/LinkUp")
        self.assertIn("rxe0:1 is an Ethernet port", self.output("ethernet", 2))

    def test_the_probe_moves_and_verifies_data_in_bounded_batches(self) -> None:
        report = self.report("probe")
        self.assertEqual((report["sent"], report["verified"], report["failed_completions"]), (600, 600, {}))
        latency = [report["latency_ns"][name] for name in ("min", "p50", "p90", "p99", "max")]
        self.assertEqual(latency, sorted(latency))
        self.assertGreater(min(latency[0], report["bits_per_second"]), 0)
        loop = report["receive_loop"]
        self.assertEqual((loop["dropped"], loop["pool_size"]), (0, 64))
        self.assertIn(loop["largest_batch"], range(1, 17))
        self.assertRegex(self.output("probe-text", 0), r"(?s)200 verified.*largest batch [1-4]\n")

    def test_the_probe_names_the_completions_that_fail(self) -> None:
        self.assertIn("rxe0:1 is not Active", self.output("probe-down", 2))
        report = self.report("broken", 1)
        self.assertRegex(" ".join(report["failed_completions"]), "error|exceeded")
        self.assertGreater(report["verified"], 0)
        self.assertIsNone(report["bits_per_second"])

    def test_our_transport_carries_a_request_a_timeout_and_a_megabyte(self) -> None:
        request, timeout, long = self.report("mads")["steps"]
        self.assertTrue(request["passed"] and timeout["passed"] and long["passed"])
        self.assertGreaterEqual(timeout["seconds"], 0.19)
        self.assertIn("1048576 bytes, all intact", long["detail"])

    def test_a_port_going_down_and_up_is_announced(self) -> None:
        events = [json.loads(line) for line in self.output("watch", 1).splitlines()]
        seen = [(event["change"], event["port"]) for event in events if event["change"] != "gids"]
        self.assertEqual(seen, [("port_down", 1), ("port_up", 1), ("device_removed", None)])

    def test_a_port_without_qp0_that_needs_a_global_route_reaches_for_the_sa(self) -> None:
        checks = self.checks("virtual-doctor")
        self.assertEqual((checks["permissions"]["verdict"], checks["QP0"]["verdict"]), ("ok", "warning"))
        self.assertIn("no answer", checks["SA"]["detail"])

    def test_the_engine_logs_the_events_of_its_port_and_ends_with_its_device(self) -> None:
        self.assertRegex(self.output("daemon", 2), "(?s)rxe0:1 went down.*rxe0:1 is up.*rxe0:1 is gone")
