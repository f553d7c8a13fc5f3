"""A guest whose InfiniBand adapters are ports of `fabtop sim`, by way of the module in tests/kernel/simhca.

The simulator runs outside. Everything else runs in the guest, on Debian's own InfiniBand modules.
"""

import contextlib
import itertools
import shlex
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import harness
import qemu
from harness import FABTOP, ROOT

SOURCES = ROOT / "tests/kernel"
# Each after those that it needs.
MODULES = [
    *["virtio_ring", "virtio", "virtio_pci_modern_dev", "virtio_pci_legacy_dev", "virtio_pci", "virtio_console"],
    *["configfs", "ib_core", "ib_uverbs", "ib_umad", "ib_cm", "iw_cm", "rdma_cm", "rdma_ucm", "ib_ipoib"],
]
TOOLS = ["ip", "nice", "opensm", "saquery", "sminfo", "smpquery", "perfquery"]
SERVICE_LOG = "/tmp/fabtop.log"
# By the real clock, on a machine that may be busy.
PATIENCE_SECONDS = 300
END_OF_OUTPUT = "-- exit status "


def until(what: str, done: Callable[[], object]) -> None:
    harness.until(what, done, PATIENCE_SECONDS)


def build_module(scratch: Path) -> Path:
    folder = shutil.copytree(SOURCES / "simhca", scratch / "simhca")
    headers = qemu.unpacked("usr/src/linux-headers-*-amd64")
    subprocess.run(
        ["make", "-s", "-C", headers, f"M={folder}", "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules"], check=True
    )
    return folder / "simhca.ko"


def build_programs(scratch: Path) -> list[Path]:
    subprocess.run(["strip", "-o", scratch / "fabtop", FABTOP], check=True)
    for name in ["traffic", "rdma-cm"]:
        subprocess.run(["cc", "-O2", "-Wall", "-Werror", "-o", scratch / name, SOURCES / f"{name}.c"], check=True)
    return [scratch / name for name in ["fabtop", "traffic", "rdma-cm"]]


def make_root(scratch: Path) -> Path:
    root = scratch / "root"
    systemd = qemu.unpacked("lib/systemd/systemd")
    programs = [*build_programs(scratch), *map(qemu.installed, TOOLS), systemd, qemu.unpacked("bin/systemctl")]
    # glibc loads libgcc_s when a thread is cancelled.
    libraries = [qemu.LIBRARIES / "libibumad.so.3", qemu.LIBRARIES / "libgcc_s.so.1"]
    qemu.make_root(root, SOURCES / "hosts-init", programs, libraries)
    for number, module in enumerate([*map(qemu.kernel_module, MODULES), build_module(scratch)]):
        shutil.copy(module, root / f"modules/{number:02}-{module.name}")

    units = root / "etc/systemd/system"
    for folder in [units, *(root / name for name in ["run", "root", "var/tmp", "var/lib", "lib/systemd"])]:
        folder.mkdir(parents=True)
    (root / "usr/bin/systemd").rename(root / "lib/systemd/systemd")
    (root / "var/run").symlink_to("/run")
    (root / "etc/os-release").write_text("ID=debian\n")
    for target in ["sysinit", "basic"]:
        (units / f"{target}.target").write_text("[Unit]\n")
    shutil.copy(ROOT / "assets/fabtop.service", units)
    # There is no journal.
    (units / "fabtop.service.d").mkdir()
    (units / "fabtop.service.d/log.conf").write_text(f"[Service]\nStandardOutput=append:{SERVICE_LOG}\n")
    return root


@dataclass
class Job:
    """A program that runs in the guest's background."""

    guest: "Guest"
    process_id: int
    files: str

    def output(self) -> str:
        return self.guest.run(f"cat {self.files}.out")

    def log(self) -> str:
        return self.guest.run(f"cat {self.files}.err")

    def status(self) -> int | None:
        text = self.guest.run(f"cat {self.files}.status", status=None).strip()
        return int(text) if text.isdigit() else None

    def signal(self, name: str) -> None:
        self.guest.run(f"kill -{name} {self.process_id}")

    def await_log(self, text: str, times: int = 1) -> None:
        try:
            until(f"the log says {text!r}", lambda: self.log().count(text) >= times)
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{self.log()[-3000:]}") from None

    def wait(self) -> int | None:
        until("the program ends", lambda: self.status() is not None)
        return self.status()

    def stop(self, signal: str = "TERM") -> int | None:
        if self.status() is None:
            self.signal(signal)
        return self.wait()


class Guest:
    def __init__(self, topology: str) -> None:
        self.topology = topology
        self.numbers = itertools.count()
        self.cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        with self.cleanup:
            self.boot(Path(self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fabtop-hosts-"))))
            self.cleanup = self.cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    def boot(self, scratch: Path) -> None:
        self.console = scratch / "console"
        command = qemu.command(make_root(scratch), self.console, 1024)

        (scratch / "fabric.topo").write_text(self.topology)
        serve = [str(FABTOP), "sim", str(scratch / "fabric.topo"), "--guest", str(scratch / "fabric")]
        self.simulator = subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.end_later(self.simulator)
        assert self.simulator.stdout and "simulator ready" in self.simulator.stdout.readline()

        listener = self.cleanup.enter_context(socket.create_server(str(scratch / "shell"), family=socket.AF_UNIX))
        listener.settimeout(PATIENCE_SECONDS)
        # While the guest works, its clock counts a nanosecond for each instruction. So slow emulation makes no
        # timeout expire, and the guest's figures are those of one processor at 1 GHz.
        command += ["-icount", "shift=0"]
        command += ["-device", "virtio-serial-pci"]
        for number, name in enumerate(["fabric", "shell"], 1):
            command += ["-chardev", f"socket,id={name},path={scratch / name}"]
            command += ["-device", f"virtserialport,chardev={name},nr={number}"]
        self.end_later(subprocess.Popen(command, env=qemu.ENVIRONMENT, stdin=subprocess.DEVNULL))

        connection = self.cleanup.enter_context(listener.accept()[0])
        connection.settimeout(PATIENCE_SECONDS)
        self.shell = self.cleanup.enter_context(connection.makefile("rw", errors="replace"))
        self.run("true")

    def end_later(self, process: subprocess.Popen) -> None:
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)

    def run(self, script: str, status: int | None = 0) -> str:
        """Runs shell commands up to the first that fails, and gives all that they print. None takes any status."""
        self.shell.write(f"(set -e; eval {shlex.quote(script)}) </dev/null 2>&1; printf '\\n{END_OF_OUTPUT}%s\\n' $?\n")
        self.shell.flush()
        output = ""
        try:
            while not (line := self.shell.readline()).startswith(END_OF_OUTPUT):
                if not line:
                    raise ConnectionResetError
                output += line
        except OSError as error:
            console = self.console.read_text(errors="replace")[-3000:]
            raise AssertionError(f"the guest did not finish {script!r}:\n{output}\n{console}") from error
        found = int(line.removeprefix(END_OF_OUTPUT))
        if status is not None and found != status:
            raise AssertionError(f"{script!r} ended with {found}:\n{output[-3000:]}")
        return output.removesuffix("\n")

    def sleep(self, seconds: float) -> None:
        """By the guest's clock."""
        self.run(f"sleep {seconds}")

    def write(self, path: str, text: str) -> None:
        self.run(f"mkdir -p {Path(path).parent}; printf %s {shlex.quote(text)} >{path}")

    def start(self, command: str) -> Job:
        files = f"/tmp/job{next(self.numbers)}"
        job = f"{command} >>{files}.out 2>>{files}.err & echo $! >{files}.id; wait $!; echo $? >{files}.status"
        self.run(f": >{files}.out 2>{files}.err; (set +e; {job}) >/dev/null 2>&1 &")
        # Not a FIFO: if the program ends early, SIGCHLD makes busybox's shell give up opening one.
        process_id = self.run(f"until [ -s {files}.id ]; do sleep 0.001; done; cat {files}.id")
        return Job(self, int(process_id), files)

    def command_simulator(self, line: str) -> None:
        """One command of the simulator's console, which must be one that prints a single line."""
        assert self.simulator.stdin and self.simulator.stdout
        print(line, file=self.simulator.stdin, flush=True)
        self.simulator.stdout.readline()
