"""Runs Debian's opa-fm, its tools and fabtop on a simulated Omni-Path fabric.

    with OpaLab(fabtop, "fat-tree2:8") as lab:
        lab.start_opa_fm("node00001")
        print(lab.output("node00002", "opareport", "-o", "links"))

It needs opa-fm, opa-basic-tools, opa-fastfabric, libibumad-dev and libibverbs-dev.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

OPA_RUN = Path(__file__).resolve().parent / "opa-run"
OPA_FM = "/usr/lib/opa-fm/runtime/sm"
OPA_FM_SETTINGS = Path("/usr/share/opa-fm/opafm.xml")
SWEEP_ENDED = "DISCOVERY CYCLE END"

Process = subprocess.Popen[str]


def until(what: str, done: Callable[[], object], seconds: float = 60, pause: float = 0.1) -> None:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting until {what}")
        time.sleep(pause)


class OpaLab:
    """One simulator, and the programs on it. Leaving the `with` block ends them all."""

    def __init__(self, fabtop: Path, fabric: str | Path, *flags: str | Path, scenario: str = "") -> None:
        self.fabtop = fabtop
        self.dir = Path(tempfile.mkdtemp(prefix="opalab"))
        self.socket = self.dir / "socket"
        self.children: list[Process] = []
        self.environment = {
            **os.environ,
            "PATH": os.environ["PATH"] + ":/usr/sbin",
            "XDG_STATE_HOME": str(self.dir / "state"),
            "XDG_CONFIG_HOME": str(self.dir / "config"),
            "XDG_RUNTIME_DIR": str(self.dir),
        }
        if scenario:
            (self.dir / "scenario.toml").write_text(scenario)
            flags = (*flags, "--scenario", self.dir / "scenario.toml")
        self.simulator = subprocess.Popen(
            [fabtop, "sim", fabric, "--omni-path", "--listen", self.socket, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=self.environment,
        )
        self.children.append(self.simulator)
        self.read_until("simulator ready")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for child in reversed(self.children):
            self.stop(child, signal.SIGKILL)
        shutil.rmtree(self.dir)

    def stop(self, child: Process, how: int = signal.SIGTERM) -> None:
        child.send_signal(how)
        child.wait()
        for pipe in (child.stdin, child.stdout):
            if pipe:
                pipe.close()

    def read_until(self, start: str) -> list[str]:
        assert self.simulator.stdout
        lines = []
        for line in self.simulator.stdout:
            lines.append(line.rstrip())
            if line.startswith(start):
                return lines
        raise AssertionError(f"the simulator has ended: {lines}")

    def type(self, *commands: str) -> list[str]:
        """Types at the simulator's console. The answer ends with the count of MADs."""
        assert self.simulator.stdin
        self.simulator.stdin.write("".join(f"{command}\n" for command in (*commands, "Count")))
        self.simulator.stdin.flush()
        answer = self.read_until("arrived:")
        if complaints := [line for line in answer if line.startswith("fabtop:")]:
            raise AssertionError(f"the simulator refused one of {commands}: {complaints}")
        return answer

    def arrived(self, pattern: str = "") -> int:
        """How many MADs have arrived whose CLASS/METHOD/ATTRIBUTE, such as 0x81/Set/0x0019, matches."""
        entries = (entry.split("=") for entry in self.type()[-1].split()[1:])
        return sum(int(count) for kind, count in entries if re.search(pattern, kind))

    def log_sets(self) -> None:
        """For the programs that start from now on."""
        self.environment["UMAD_SOCKET_SETS"] = str(self.dir / "sets")

    def sets_of(self, program: object) -> list[str]:
        """The class and attribute of each Set that a program has sent."""
        lines = (line.split(maxsplit=1) for line in self.log("sets").splitlines())
        return [sent for sender, sent in lines if sender == Path(str(program)).name]

    def command(self, port: str, *words: object) -> list[str]:
        return [str(OPA_RUN), str(self.socket), port, *map(str, words)]

    def run(self, port: str, *words: object, seconds: float = 120) -> "subprocess.CompletedProcess[str]":
        command = self.command(port, *words)
        return subprocess.run(
            command,
            check=False,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
            env=self.environment,
        )

    def output(self, port: str, *words: object, status: int = 0) -> str:
        done = self.run(port, *words)
        if "Port is not OPA" in done.stderr:
            # Its first NodeInfo has gone unanswered, which happens on a machine that is overloaded.
            done = self.run(port, *words)
        if done.returncode != status:
            raise AssertionError(f"{words} ended with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout

    def fabtop_json(self, port: str, *words: object, status: int = 0) -> Any:
        return json.loads(self.output(port, self.fabtop, *words, "--json", status=status))

    def start(self, port: str, log: str, *words: object) -> Process:
        with open(self.dir / log, "w") as out:
            child = subprocess.Popen(
                self.command(port, *words),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=subprocess.STDOUT,
                text=True,
                env=self.environment,
            )
        self.children.append(child)
        return child

    def log(self, name: str) -> str:
        path = self.dir / name
        return path.read_text(errors="replace") if path.exists() else ""

    def start_opa_fm(self, port: str, edit: Callable[[str], str] = str, size: int = 256, wait: bool = True) -> Process:
        """With the packaged settings, less core dumps and the history on disk. `edit` changes them further."""
        settings = OPA_FM_SETTINGS.read_text(errors="replace")
        settings = re.sub(r"<CoreDumpLimit>[^<]*", "<CoreDumpLimit>0", settings)
        settings = re.sub(r"<SubnetSize>[^<]*", f"<SubnetSize>{size}", settings)
        settings = re.sub(r"(<ShortTermHistory>.*?<Enable>)1", r"\g<1>0", settings, count=1, flags=re.DOTALL)
        settings = settings.replace("<Name>fm0</Name>", f"<Name>fm0</Name><LogFile>{self.dir}/opa-fm.log</LogFile>")
        (self.dir / "opafm.xml").write_text(edit(settings))
        (self.dir / "opa-fm.log").unlink(missing_ok=True)
        child = self.start(port, "opa-fm.out", OPA_FM, "-e", "sm_0", "-X", self.dir / "opafm.xml")
        if wait:
            until("opa-fm has swept", lambda: self.opa_fm_sweeps() or child.poll() is not None, seconds=200)
            if child.poll() is not None:
                raise AssertionError(f"opa-fm has ended:\n{self.log('opa-fm.out')}{self.log('opa-fm.log')[-2000:]}")
        return child

    def opa_fm_sweeps(self) -> int:
        return self.log("opa-fm.log").count(SWEEP_ENDED)

    def start_fabtop(self, port: str, *flags: object) -> Process:
        """A daemon, whose socket and log are named after the port."""
        files = ("--state-dir", self.dir / f"state-{port}", "--socket", self.dir / f"{port}.socket")
        return self.start(port, f"{port}.log", self.fabtop, "daemon", *files, *flags)
