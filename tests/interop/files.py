"""The files that fabtop reads and writes, against ibsim, ibnetdiscover, Graphviz and dpkg."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import FABTOP, ROOT, Lab, fabtop, fabtop_json

SAMPLES = ROOT / "tests" / "files" / "samples"
LEAF = '"S-0002c90300a00000"'


def run(*argv: object, text: str | None = None) -> str:
    return subprocess.run(list(map(str, argv)), input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def save(lab: Lab, name: str, *flags: str) -> Path:
    """What ibnetdiscover prints, with its complaints, as `ibnetdiscover >FILE 2>&1` saves it."""
    done = lab.run("ibnetdiscover", *flags)
    (lab.dir / name).write_text(done.stderr + done.stdout)
    return lab.dir / name


def record_lines(file: Path) -> list[str]:
    return sorted(line for line in file.read_text().splitlines() if line.startswith(("[", "Switch", "Ca")))


def kinds(lab: Lab, *files: object) -> list[str]:
    return [difference["kind"] for difference in fabtop_json(lab, "diff", *files, status=1)["differences"]]


class Files(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_shapes_are_wired_as_make_fabric_wires_them(self) -> None:
        for shape in ["fat-tree2:8,5", "fat-tree3:6", "torus:3,2,4,2", "dragonfly-plus:3,6"]:
            with self.subTest(shape):
                words = shape.replace(":", ",").split(",")
                (self.folder / "made").write_text(run(ROOT / "tests" / "tools" / "make-fabric", *words))
                self.assertEqual(run(FABTOP, "diff", self.folder / "made", shape), "")

    def test_each_form_of_ibnetdiscover_gives_the_same_fabric(self) -> None:
        with Lab("fat-tree3 4") as lab:
            for flag in ["-p", "-g", "-f", "-s", "-m"]:
                with self.subTest(flag):
                    dump = save(lab, "dump", flag)
                    fabtop(lab, "diff", dump, lab.net)
                    fabtop(lab, "diff", lab.net, dump)
                    fabtop(lab, "diff", dump)

    def test_a_port_list_with_progress_is_seen_from_where_it_was_taken(self) -> None:
        def origin_name(file: Path) -> str:
            topology = json.loads(run(FABTOP, "topology", "--sim", file, "--json"))
            return next(str(node["name"]) for node in topology["nodes"] if node["guid"] == topology["origin"]["guid"])

        with Lab("fat-tree2 4") as lab:
            self.assertEqual(origin_name(save(lab, "ports", "-p", "-s")), origin_name(save(lab, "records")))

    def test_the_short_form_is_numbered_as_ibsim_numbers_it(self) -> None:
        def guids(file: Path) -> dict[str, str]:
            nodes = json.loads(run(FABTOP, "topology", "--sim", file, "--json"))["nodes"]
            return {node["name"]: node["guid"] for node in nodes}

        with Lab(SAMPLES / "small.net") as lab:
            self.assertEqual(guids(lab.net), guids(save(lab, "dump")))

    def test_ibsim_reads_what_fabtop_writes(self) -> None:
        (self.folder / "names").write_text('0x0002c90300a00001 "row #2 w=0 s=9"\n')
        written = self.folder / "written"
        for fabric in ["fat-tree2:6,cut=10", "random:6,3,2"]:
            options = ["--sim", fabric, "--node-name-map", self.folder / "names"]
            written.write_text(run(FABTOP, "topology", "--format", "ibnetdiscover", *options))
            with self.subTest(fabric), Lab(written) as lab:
                # Names, LIDs and rates are on these lines too.
                ours = record_lines(written)
                theirs = record_lines(save(lab, "dump"))
                self.assertEqual([line.replace("w:0 s:9", "w=0 s=9") for line in ours], theirs)

    def test_diff_follows_recabling(self) -> None:
        with Lab("fat-tree2 8") as lab:
            before = save(lab, "before")
            for port in (2, 3, 4):
                lab.console(f"Unlink {LEAF}[{port}]")
            lab.console(f'Link {LEAF}[2] "H-0002c90300100004"[1]')
            lab.console(f'Link {LEAF}[3] "H-0002c90300100002"[1]')
            self.assertEqual(kinds(lab, before), ["missing", "swapped"])
            self.assertEqual(kinds(lab, before, save(lab, "after", "-p")), ["missing", "swapped"])

    def test_a_silent_switch_is_unknown_and_not_missing(self) -> None:
        with Lab("fat-tree2 4") as lab:
            before = save(lab, "before")
            lab.console('Error "S-0002c90300a00003" 100')
            (lab.dir / "ours").write_text(fabtop(lab, "topology", "--format", "ibnetdiscover"))
            self.assertTrue(fabtop_json(lab, "topology")["partial"])
            for now in [[], [lab.dir / "ours"], [save(lab, "theirs")]]:
                self.assertEqual(kinds(lab, before, *now), ["unknown"] * 4)

    def test_graphviz_draws_names_as_they_are(self) -> None:
        name = 'a "b" \\N &lt; <c> {d}\\'
        (self.folder / "names").write_text(f"0x0002c90300000a02 {name}\n")
        options = ["--sim", SAMPLES / "small.topo", "--node-name-map", self.folder / "names"]
        drawn = json.loads(run("dot", "-Tjson", text=run(FABTOP, "topology", "--format", "dot", *options)))
        self.assertIn(name, [step.get("text") for node in drawn["objects"] for step in node["_ldraw_"]])
        self.assertEqual((len(drawn["objects"]), len(drawn["edges"])), (5, 6))

    def test_the_package_holds_what_it_should_and_enables_nothing(self) -> None:
        # Compressing a debug build would take a minute.
        build = ("env", "DPKG_DEB_COMPRESSOR_TYPE=none", ROOT / "packaging" / "build-deb")
        package = run(*build, "--binary", FABTOP, "--output", self.folder).strip()
        root = self.folder / "root"
        run("dpkg-deb", "--raw-extract", package, root)
        for path in [
            "lib/systemd/system/fabtop.service",
            "usr/share/man/man1/fabtop.1.gz",
            "usr/share/bash-completion/completions/fabtop",
        ]:
            self.assertTrue((root / path).is_file(), path)
        self.assertEqual(sorted(file.name for file in (root / "DEBIAN").iterdir()), ["conffiles", "control", "md5sums"])
        self.assertEqual([path for path in root.rglob("*") if path.is_symlink()], [])
        run(root / "usr/bin/fabtop", "topology", "--sim", "fat-tree2:4", "--config", root / "etc/fabtop/config.toml")
