"""Debian's kernel under QEMU's software emulation, with no network. .ci/kernel-setup unpacks both."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

CACHE_HOME = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
DEBIAN = Path(os.environ.get("FABTOP_KERNEL_DIR", CACHE_HOME / "fabtop-kernel")) / "root"
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")

UNPACKED_LIBRARIES = DEBIAN / "usr/lib/x86_64-linux-gnu"
ENVIRONMENT = os.environ | {
    "LD_LIBRARY_PATH": f"{UNPACKED_LIBRARIES}:{UNPACKED_LIBRARIES}/systemd:{DEBIAN}/lib/x86_64-linux-gnu",
    "QEMU_MODULE_DIR": f"{UNPACKED_LIBRARIES}/qemu",
}


def unpacked(pattern: str) -> Path:
    found = next(DEBIAN.glob(pattern), None)
    if not found:
        raise AssertionError(f"{DEBIAN / pattern} is missing: run .ci/kernel-setup")
    return found


def kernel_module(name: str) -> Path:
    return unpacked(f"lib/modules/*/kernel/**/{name}.ko")


def installed(program: str) -> Path:
    found = shutil.which(program, path="/usr/bin:/usr/sbin:/bin:/sbin")
    if not found:
        raise AssertionError(f"{program} is missing: .ci/run lists the packages")
    return Path(found)


def make_root(root: Path, init: Path, programs: Iterable[Path], libraries: Iterable[Path]) -> None:
    """Fills a folder with busybox and the programs. `libraries` are those that they load at run time."""
    for folder in ["bin", "usr/bin", "lib", "lib64", "modules", "proc", "sys", "dev", "tmp", "etc"]:
        (root / folder).mkdir(parents=True, exist_ok=True)
    programs = list(programs)
    libraries = list(libraries)
    needed = subprocess.check_output(["ldd", *programs, *libraries], env=ENVIRONMENT, text=True)
    for library in {*libraries, *re.findall(r"=> (/\S+)", needed)}:
        shutil.copy(library, root / "lib")
    for program in programs:
        shutil.copy(program, root / "usr/bin")
    shutil.copy(unpacked("**/bin/busybox"), root / "bin")
    shutil.copy("/lib64/ld-linux-x86-64.so.2", root / "lib64")
    shutil.copy(init, root / "init")
    (root / "etc/passwd").write_text("root:x:0:0::/tmp:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n")


def command(root: Path, console: Path, megabytes: int) -> list[str | Path]:
    """Packs the folder as an initramfs. Run the result in ENVIRONMENT."""
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    archive = root.with_name("initramfs")
    subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-O", archive], input=names, cwd=root, text=True, check=True)
    words: list[str | Path] = [unpacked("usr/bin/qemu-system-x86_64")]
    words += ["-accel", "tcg", "-m", str(megabytes), "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"]
    words += ["-L", DEBIAN / "usr/share/qemu", "-L", DEBIAN / "usr/share/seabios"]
    words += ["-kernel", unpacked("boot/vmlinuz-*"), "-initrd", archive]
    # The guard against speculation costs an emulated processor much, and protects nothing here.
    return [*words, "-append", "console=ttyS0 quiet panic=-1 mitigations=off", "-serial", f"file:{console}"]
