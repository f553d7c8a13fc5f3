"""Counters against perfquery beside OpenSM on ibsim, and the metrics under promtool and a real Prometheus."""

import json
import re
import socket
import subprocess
import tempfile
import unittest
import urllib.parse
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import FABTOP, ROOT, Lab, fabtop_json, start_opensm, until

LEAF = "S-0002c90300a00001"
HOST = "H-0002c90300100008"
# Asking moves these.
TRAFFIC = re.compile("Data|Pkts")


def perfquery(lab: Lab, guid: str, port: int) -> dict[str, int]:
    found: dict[str, int] = {}
    for flags in (["-G"], ["-G", "-x"]):
        text = lab.run("perfquery", *flags, guid, port).stdout
        found |= {name: int(value) for name, value in re.findall(r"^(\w+):\.+(\d+)$", text, re.MULTILINE)}
    return found


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def get(address: str, path: str) -> str:
    """Empty while nothing answers."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}{path}") as answer:
            return str(answer.read().decode())
    except OSError:
        return ""


@contextmanager
def running(*argv: object) -> Iterator[None]:
    with subprocess.Popen(list(map(str, argv)), stderr=subprocess.DEVNULL) as child:
        try:
            yield
        finally:
            child.kill()


class Counters(unittest.TestCase):
    def test_counters_are_perfquerys(self) -> None:
        with Lab("fat-tree2 4") as lab:
            start_opensm(lab)
            for node, port, counter, value in [
                (LEAF, 3, "PortCounters.SymbolErrorCounter", 65535),
                (LEAF, 3, "PortCounters.PortXmitDiscards", 12),
                (LEAF, 1, "PortCounters.PortXmitWait", 123456),
                (HOST, 1, "PortCounters.PortRcvErrors", 7),
                (HOST, 1, "PortCountersExtended.PortXmitData", 1 << 40),
            ]:
                lab.console(f'PerformanceSet "{node}"[{port}] {counter}={value}')
            ours = fabtop_json(lab, "counters", log="sent")["ports"]
            self.assertEqual(len(ours), 32)
            for port in ours:
                is_host = port["guid"].startswith("0x0002c903001")
                theirs = perfquery(lab, hex(int(port["guid"], 16) + is_host), port["port"])
                shared = [name for name, value in port["counters"].items() if value is not None]
                self.assertGreaterEqual(len(shared), 16)
                for name in shared:
                    slack = 50_000 if TRAFFIC.search(name) else 0
                    self.assertIn(theirs[name] - port["counters"][name], range(slack + 1), (port, name))
            values = {(name, value) for port in ours for name, value in port["counters"].items()}
            self.assertLessEqual({("PortXmitDiscards", 12), ("PortRcvErrors", 7)}, values)
            self.assertEqual([port["saturated"] for port in ours if port["saturated"]], [["SymbolErrorCounter"]])
            self.assertEqual({method for _, method, _ in lab.sent("sent")}, {0x01})

    def test_check_passes_old_totals_and_finds_errors_that_rise(self) -> None:
        with Lab("fat-tree2 4") as lab:
            start_opensm(lab)
            lab.console(f'PerformanceSet "{LEAF}"[3] PortCounters.SymbolErrorCounter=900')
            self.assertEqual(fabtop_json(lab, "check", "--window", 0.5)["findings"], [])
            check = lab.start(FABTOP, "check", "--window", 3, "--json", log="sent")
            # PortCountersExtended is the last that each port is asked for.
            until("the first sample is in", lambda: lab.sent("sent").count((0x04, 0x01, 0x1D)) >= 32)
            lab.console(f'PerformanceSet "{HOST}"[1] PortCounters.PortRcvErrors=50')
            self.assertEqual(check.wait(60), 1)
            (finding,) = json.loads((lab.dir / "child1.out").read_text())["findings"]
            self.assertEqual(finding["kind"], "cable_errors")
            self.assertIn(("0x" + HOST[2:], 1), [(port["guid"], port["port"]) for port in finding["ports"]])

    def test_check_finds_the_first_error_of_a_switch_whose_sums_were_zero(self) -> None:
        with Lab("fat-tree2 4") as lab:
            start_opensm(lab)
            check = lab.start(FABTOP, "check", "--window", 3, "--json", log="sent")
            until("the first sample is in", lambda: lab.sent("sent").count((0x04, 0x01, 0x1D)) >= 32)
            self.assertLess(lab.sent("sent").count((0x04, 0x01, 0x12)), 32)
            lab.console(f'PerformanceSet "{LEAF}"[3] PortCounters.SymbolErrorCounter=1')
            self.assertEqual(check.wait(60), 1)
            (finding,) = json.loads((lab.dir / "child1.out").read_text())["findings"]
            self.assertIn(("0x" + LEAF[2:], 3), [(port["guid"], port["port"]) for port in finding["ports"]])


class Metrics(unittest.TestCase):
    def test_promtool_accepts_the_metrics_and_prometheus_fires_the_alerts(self) -> None:
        ours, theirs, rules = free_address(), free_address(), ROOT / "assets" / "alerts.yml"
        subprocess.run(["promtool", "check", "rules", rules], check=True, capture_output=True)
        with tempfile.TemporaryDirectory() as folder:
            config = Path(folder, "prometheus.yml")
            job = {"job_name": "fabtop", "static_configs": [{"targets": [ours]}]}
            every = {"scrape_interval": "1s", "evaluation_interval": "1s"}
            config.write_text(json.dumps({"global": every, "rule_files": [str(rules)], "scrape_configs": [job]}))
            flags = [f"--config.file={config}", f"--storage.tsdb.path={folder}/data", f"--web.listen-address={theirs}"]

            def query(expression: str) -> Any:
                answer = get(theirs, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
                return json.loads(answer)["data"]["result"] if answer else []

            with running(FABTOP, "daemon", "--demo", "--socket", f"{folder}/socket", "--metrics", ours):
                until("the demo has findings", lambda: 'kind="cable_errors"' in get(ours, "/metrics"))
                lint = subprocess.run(
                    ["promtool", "check", "metrics"],
                    input=get(ours, "/metrics"),
                    text=True,
                    capture_output=True,
                    check=False,
                )
                self.assertEqual((lint.returncode, lint.stdout + lint.stderr), (0, ""))
                with running("prometheus", *flags):
                    until("an alert is up", lambda: query('ALERTS{alertname="InfinibandFault",kind="cable_errors"}'))
                    failing = 'ALERTS{alertname="InfinibandCableFailing",place=~"leaf07:27.*"}'
                    until("the failing cable has its alert", lambda: query(failing))
                    rising = "rate(infiniband_switch_port_symbol_error_total[1m]) > 0"
                    joined = f"({rising}) * on (guid, port) group_left (switch, uplink) infiniband_switch_uplink_info"
                    until("errors rise", lambda: query(joined))
                    cables = [(row["metric"]["switch"], row["metric"]["uplink"]) for row in query(joined)]
                    self.assertEqual(cables, [("leaf04", "spine03")])
