"""`fabtop get` against smpquery, ibroute and sminfo, on a fabric that OpenSM has set up."""

import re
import unittest
from pathlib import Path
from typing import Any

from harness import Lab, fabtop_json, start_opensm, until

PARTITIONS = """
Default = 0x7fff, ipoib : ALL=full ;
storage = 0x10 : ALL_CAS=limited, 0x0002c90300100005=full ;
"""
QOS = """
qos TRUE
max_op_vls 3
qos_vlarb_high 0:7,1:9
qos_vlarb_low 2:33,3:200,1:1
qos_sl2vl 3,2,1,0,0,1,2,3,15,1,1,2,2,3,3,0
"""
GET = 0x01


def names(text: str) -> dict[str, str]:
    """Words of the form `ours:smpquery's`."""
    return dict(word.split(":") for word in text.split())


FIELDS = {
    "nodeinfo": names(
        """base_version:BaseVers class_version:ClassVers num_ports:NumPorts system_guid:SystemGuid node_guid:Guid
        port_guid:PortGuid partition_cap:PartCap device_id:DevId revision:Revision vendor_id:VendorId"""
    ),
    "switchinfo": names(
        """linear_cap:LinearFdbCap random_cap:RandomFdbCap multicast_cap:McastFdbCap linear_top:LinearFdbTop
        default_port:DefPort life_time:LifeTime lids_per_port:LidsPerPort partition_enforcement_cap:PartEnforceCap
        inbound_enforcement_cap:InboundPartEnf outbound_enforcement_cap:OutboundPartEnf enhanced_port0:EnhancedPort0
        multicast_top:MulticastFDBTop"""
    ),
    "portinfo": names(
        """gid_prefix:GidPrefix lid:Lid sm_lid:SMLid capability_mask:CapMask m_key_lease:MkeyLeasePeriod
        width_active:LinkWidthActive state:LinkState physical_state:PhysLinkState m_key_protect:ProtectBits lmc:LMC
        neighbor_mtu:NeighborMTU sm_sl:SMSL vl_cap:VLCap vl_high_limit:VLHighLimit vl_arbitration_high_cap:VLArbHighCap
        vl_arbitration_low_cap:VLArbLowCap mtu_cap:MtuCap vl_stall_count:VLStallCount hoq_life:HoqLife
        operational_vls:OperVLs enforce_inbound:PartEnforceInb enforce_outbound:PartEnforceOutb guid_cap:GuidCap
        subnet_timeout:SubnetTimeout response_time:RespTimeVal local_phy_errors:LocalPhysErr
        overrun_errors:OverrunErr capability_mask2:CapabilityMask2"""
    ),
}


def plain(value: object) -> object:
    try:
        return int(str(value), 0)
    except ValueError:
        return str(value).lower()


def cells(line: str) -> list[int]:
    return [int(cell, 0) for cell in line.split("|")[1:-1]]


class Get(unittest.TestCase):
    maxDiff = None
    lab: Lab
    switch: int
    host: int

    @classmethod
    def setUpClass(cls) -> None:
        # It has 90 LIDs, so that a forwarding table has a second block.
        cls.lab = cls.enterClassContext(Lab("fat-tree2 12"))
        (cls.lab.dir / "partitions.conf").write_text(PARTITIONS)
        (cls.lab.dir / "opensm.conf").write_text(QOS)
        start_opensm(cls.lab, "-F", "opensm.conf", "-P", "partitions.conf")
        routes = cls.lab.routes()
        cable_end, cls.host = sorted(routes.host_lids.items())[1]
        cls.switch = routes.switch_lids[routes.cables[cable_end][0]]

    def get(self, attribute: str, *target: object) -> Any:
        answer = fabtop_json(self.lab, "get", attribute, ":".join(map(str, target)), log="sent")
        self.assertEqual({method for _, method, _ in self.lab.sent("sent")}, {GET})
        return answer

    def theirs(self, *argv: object) -> str:
        done = self.lab.run(*argv)
        self.assertEqual(done.returncode, 0, done.stderr)
        return str(done.stdout)

    def test_fields(self) -> None:
        for attribute, target in [
            ("nodeinfo", [self.switch]),
            ("nodeinfo", [self.host]),
            ("switchinfo", [self.switch]),
            ("portinfo", [self.host, 1]),
            ("portinfo", [self.switch, 0]),
            ("portinfo", [self.switch, 2]),
            ("portinfo", [self.switch, 9]),
        ]:
            with self.subTest(attribute=attribute, target=target):
                shown = dict(re.findall(r"^(\w+):\.*(.*)", self.theirs("smpquery", attribute, *target), re.MULTILINE))
                ours = self.get(attribute, *target)["fields"]
                self.assertEqual(
                    {field: plain(ours[field]) for field in FIELDS[attribute]},
                    {field: plain(shown[name]) for field, name in FIELDS[attribute].items()},
                )

    def test_a_directed_route_needs_no_sweep(self) -> None:
        description = fabtop_json(self.lab, "get", "nodedesc", "0,1,8", log="routed")["fields"]["description"]
        self.assertEqual(description, self.theirs("smpquery", "-D", "nodedesc", "0,1,8").split(":")[1].strip(".\n"))
        self.assertLess(len(self.lab.sent("routed")), 6)

    def test_pkeys(self) -> None:
        for target in [[self.host, 1], [self.switch, 0], [self.switch, 2]]:
            slots = re.findall(r"0x[0-9a-f]{4}", self.theirs("smpquery", "pkeys", *target))
            used = {slot: key for slot, key in enumerate(slots) if int(key, 16) & 0x7FFF}
            self.assertEqual({row["slot"]: row["pkey"] for row in self.get("pkeys", *target)["rows"]}, used)
            self.assertEqual(len(used), 1 if target[1] == 0 else 2)

    def test_sl_to_vl_and_arbitration(self) -> None:
        for target in [[self.host, 1], [self.switch, 2]]:
            lines = self.theirs("smpquery", "sl2vl", *target).splitlines()
            tables = [cells(line) for line in lines if line.startswith("ports:")]
            self.assertEqual([row["vl_of_each_sl"] for row in self.get("sl2vl", *target)["rows"]], tables)
            self.assertEqual(tables[0][:4], [3, 2, 1, 0])

            lines = self.theirs("smpquery", "vlarb", *target).splitlines()
            rows = self.get("vlarb", *target)["rows"]
            for column, heading in [("vl", "VL "), ("weight", "WEIGHT")]:
                shown = [cell for line in lines if line.startswith(heading) for cell in cells(line)]
                self.assertEqual([row[column] for row in rows], shown)
            self.assertEqual(rows[1], {"priority": "low", "slot": 1, "vl": 3, "weight": 200})

    def test_guids_and_the_manager(self) -> None:
        guids = re.findall(r"0x[0-9a-f]{16}", self.theirs("smpquery", "GI", self.host))
        self.assertEqual(
            [row["guid"] for row in self.get("guids", self.host)["rows"]], [g for g in guids if int(g, 16)]
        )
        lid, guid, priority = re.findall(r"sm lid (\d+) sm guid (\w+).*priority (\d+)", self.theirs("sminfo"))[0]
        ours = fabtop_json(self.lab, "get", "sminfo", lid, host="H-0002c90300100008")["fields"]
        self.assertEqual([plain(ours[name]) for name in ("guid", "priority")], [int(guid, 16), int(priority)])
        self.assertEqual(ours["state"].lower(), "master")

    def test_unicast_routes(self) -> None:
        lines = re.findall(r"^(0x\w+) (\d+) .*portguid (0x\w+)", self.theirs("ibroute", self.switch), re.MULTILINE)
        ours = [(row["lid"], row["port"], row["port_guid"]) for row in self.get("lft", self.switch)["rows"]]
        self.assertEqual(ours, [(int(lid, 16), int(port), guid) for lid, port, guid in lines])
        self.assertEqual(len(ours), 90)

    def test_multicast_routes(self) -> None:
        join = self.lab.compile(Path(__file__).with_name("mc-join.c"))
        for host in ["H-0002c90300100004", "H-0002c90300100008", "H-0002c90300100040"]:
            self.assertEqual(self.lab.run(join, host=host).returncode, 0)

        def exits() -> list[int]:
            """ibroute marks each exit with an x beneath its number, which takes two columns."""
            lines = self.theirs("ibroute", "-M", self.switch).splitlines()
            first = next(line for line in lines if "Ports:" in line).index("0")
            marks = "".join(line for line in lines if line.startswith("0xc000"))[first:]
            return [column // 2 for column, mark in enumerate(marks) if mark == "x"]

        until("OpenSM has written the tree", lambda: len(exits()) == 3)
        self.assertEqual(self.get("mft", self.switch)["rows"], [{"mlid": "0xc000", "ports": exits()}])
