"""What the interop tests share. One file runs alone as: cd tests/interop && python3 -m unittest FILE.py"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests" / "tools"))

from simlab import Lab

__all__ = ["FABTOP", "ROOT", "Lab", "fabtop", "fabtop_json", "start_opensm", "until"]

FABTOP = Path(os.environ.get("FABTOP", ROOT / "target" / "debug" / "fabtop")).resolve()


def until(what: str, done: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting until {what}")
        time.sleep(0.2)


def fabtop(lab: Lab, *args: object, host: str | None = None, log: str | None = None, status: int = 0) -> str:
    """Runs fabtop on the lab's fabric, checks its exit status and returns its output."""
    done = lab.run(FABTOP, *args, host=host, log=log)
    if done.returncode != status:
        raise AssertionError(f"fabtop {args} ended with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def fabtop_json(lab: Lab, *args: object, host: str | None = None, log: str | None = None, status: int = 0) -> Any:
    return json.loads(fabtop(lab, *args, "--json", host=host, log=log, status=status))


def start_opensm(lab: Lab, *flags: str, host: str | None = None) -> "subprocess.Popen[bytes]":
    """Starts OpenSM as the only manager, and waits until it has brought the fabric up."""
    log = lab.dir / "opensm.log"
    log.unlink(missing_ok=True)
    child = lab.start(*lab.opensm("-d2", *flags), host=host)
    until("OpenSM has the subnet up", lambda: log.exists() and "SUBNET UP" in log.read_text(errors="replace"))
    return child
