"""Linux's own IPoIB, rdma_cm and ib_umad on a simulated fabric that fabtop manages. See guest.py for how."""

import itertools
import json
import re
import unittest
from functools import partial
from typing import Any

import outages
from cluster import FIRST_SM, HOSTS, SECOND_SM, SPARE, SPINES, UPLINKS, Cluster, Node, field, route
from guest import SERVICE_LOG, Job, until
from outages import Fabtop, Manager, OpenSm, bring_up

PAIRS = list(itertools.permutations(HOSTS, 2))
IS_SM = 0x2
CLUSTER = Cluster()


def setUpModule() -> None:
    unittest.enterModuleContext(CLUSTER)


def is_sm(node: Node) -> bool:
    return int(CLUSTER.port_file(node, "cap_mask"), 16) & IS_SM != 0


class HostsTest(unittest.TestCase):
    maxDiff = None

    def tearDown(self) -> None:
        self.assertNotRegex(CLUSTER.run("dmesg -c"), r"WARNING:|BUG:|Oops|simhca: a frame|Invalid directed route")

    def assert_all_reach_each_other(self, hosts: list[Node] = HOSTS) -> None:
        wanted = {(host, peer.ipv4()) for host, peer in itertools.permutations(hosts, 2)}
        self.assertEqual(CLUSTER.ping(wanted), wanted)


class UnderOpenSm(HostsTest):
    """This proves the test equipment."""

    kind: type[Manager] = OpenSm

    @classmethod
    def setUpClass(cls) -> None:
        bring_up(CLUSTER, cls.kind)

    def test_every_pair_pings_over_ipv4_and_ipv6(self) -> None:
        wanted = {(host, address) for host, peer in PAIRS for address in [peer.ipv4(), peer.ipv6]}
        self.assertEqual(CLUSTER.ping(wanted), wanted)

    def test_every_pair_carries_a_stream(self) -> None:
        output = CLUSTER.run(f"traffic copy 100000 {' '.join(route(*pair) for pair in PAIRS)}")
        self.assertEqual(output.count("carried 100000 bytes"), 56)

    def test_rdma_cm_resolves_a_route(self) -> None:
        host, peer = HOSTS[0], HOSTS[5]
        path = json.loads(CLUSTER.run(host.inside(f"rdma-cm route {host.ipv4()} {peer.ipv4()}")))
        # The codes for 4,096 bytes and 200 Gb/s.
        link = {"pkey": 0xFFFF, "mtu": 5, "rate": 17, "reversible": 1}
        self.assertEqual(path, {"slid": CLUSTER.lid(host), "dlid": CLUSTER.lid(peer)} | link)

    def test_rdma_cm_joins_a_group_and_leaves_it(self) -> None:
        members = [CLUSTER.start(host.inside(f"rdma-cm join {host.ipv4()} 239.9.9.9")) for host in HOSTS[1:3]]
        until("both have joined or failed", lambda: all(member.output() or member.log() for member in members))
        self.assertEqual([member.log() for member in members], ["", ""])
        first, second = (json.loads(member.output()) for member in members)
        self.assertEqual(first, second)
        self.assertEqual((first["qp"], first["qkey"]), (0xFF_FFFF, 0x0123_4567))

        def ports() -> set[str]:
            records = json.loads(CLUSTER.watch(f"query mcmember mlid={first['mlid']} --json --config /tmp/keyed.toml"))
            return {record["port_gid"] for record in records}

        CLUSTER.write("/tmp/keys", "sa_key = 1\n")
        CLUSTER.run("chmod 600 /tmp/keys; echo 'keys_file = \"/tmp/keys\"' >/tmp/keyed.toml")
        self.assertEqual(ports(), {"fe80::2:c903:10:3", "fe80::2:c903:10:7"})
        members[0].stop()
        until("the first has left", lambda: ports() == {"fe80::2:c903:10:7"})
        members[1].stop()

    def test_the_watcher_sees_the_fabric_and_reads_long_tables(self) -> None:
        self.assertIn("12 adapters, 24 cables, seen from node00006", CLUSTER.watch("topology"))
        self.assertIn("No findings on 12 hosts and 24 cables", CLUSTER.watch("check"))
        # Each pair of the 19 ports with a LID, in 116 segments of RMPP.
        paths = json.loads(CLUSTER.watch("query path --json"))
        ours = sorted((path["slid"], path["dlid"]) for path in paths)
        self.assertEqual((len(ours), len(set(ours))), (19 * 19, 19 * 19))
        records = re.findall(r"dlid\.+(\d+)\s+slid\.+(\d+)", CLUSTER.diagnose("saquery -p"))
        self.assertEqual(sorted((int(slid), int(dlid)) for dlid, slid in records), ours)
        self.assertFalse(is_sm(SPARE))

    def test_doctor_finds_the_port_the_master_and_its_sa(self) -> None:
        checks = {check["name"]: check for check in json.loads(CLUSTER.watch("doctor --json"))["checks"]}
        for name in ["libibumad", "port", "permissions", "link", "QP0", "P_Key", "master SM", "SA"]:
            self.assertEqual(checks[name]["verdict"], "ok", checks[name])
        self.assertIn(f"{FIRST_SM.guid} at LID {CLUSTER.lid(FIRST_SM)}", checks["master SM"]["detail"])


class UnderFabtop(UnderOpenSm):
    kind = Fabtop

    def test_the_counters_show_a_stream_on_the_ports_of_its_path(self) -> None:
        size = 4_000_000
        sender, receiver = HOSTS[0], HOSTS[5]

        def sent() -> dict[tuple[str, int], int]:
            ports = json.loads(CLUSTER.attached(FIRST_SM, "counters --json"))["ports"]
            return {(port["name"].split()[0], port["port"]): 4 * port["counters"]["PortXmitData"] for port in ports}

        def busy_ports() -> dict[tuple[str, int], int]:
            return {port: count - before[port] for port, count in sent().items() if count - before[port] > size / 2}

        before = sent()
        CLUSTER.run(f"traffic copy {size} {route(sender, receiver)}")
        until("four ports have sent it all", lambda: sum(count > size for count in busy_ports().values()) == 4)
        busy = busy_ports()
        (spine,) = {name for name, _ in busy} & set(SPINES)
        self.assertEqual(
            set(busy), {(sender.name, 1), ("leaf000", UPLINKS[SPINES.index(spine)]), (spine, 3), ("leaf002", 2)}
        )
        self.assertLess(max(busy.values()), 1.2 * size)

    def test_a_request_that_gets_no_reply_times_out(self) -> None:
        self.addCleanup(CLUSTER.command_simulator, 'Error "spine002"[0] 0')
        self.assertIn("spine002", CLUSTER.watch("get nodedescription spine002"))
        CLUSTER.command_simulator('Error "spine002"[0] 100')
        self.assertIn("no answer", CLUSTER.attached(FIRST_SM, "get nodedescription spine002", status=2))

    def test_a_second_manager_on_the_port_is_told_why_it_cannot_run(self) -> None:
        rival = CLUSTER.start(
            f"fabtop daemon --sm --device {FIRST_SM.device} --state-dir /tmp/rival --socket /tmp/rival.s"
        )
        self.addCleanup(rival.stop)
        rival.await_log("another program already answers SMP requests on sim3:1")
        self.assertIn("SMINFO_MASTER", CLUSTER.diagnose("sminfo"))


RED = HOSTS[0::2]
BLUE = HOSTS[1::2]


def partitions(mtu: int = 4, red: list[Node] = RED, limited: list[Node] = BLUE[2:]) -> str:
    """Red has the P_Key 1, and blue 2."""
    blue = (f"{host.guid}={'limited' if host in limited else 'full'}" for host in BLUE)
    return f"""
        Default=0x7fff, ipoib, mtu={mtu} : ALL=full ;
        red=0x0001, ipoib : {", ".join(f"{host.guid}=full" for host in red)} ;
        blue=0x0002, ipoib : {", ".join(blue)} ;
    """


class Tenants(HostsTest):
    """Every host has a child interface for both tenants, as one that tries its luck would."""

    manager: Job

    @classmethod
    def setUpClass(cls) -> None:
        CLUSTER.stop_managers()
        CLUSTER.write("/tmp/partitions.conf", partitions())
        cls.manager = CLUSTER.start_fabtop(FIRST_SM, "--partitions /tmp/partitions.conf")
        for host in HOSTS:
            cls.addClassCleanup(CLUSTER.configure, host, "link delete red", "link delete blue")
            for key, name in enumerate(["red", "blue"], 1):
                add = f"link add link ib0 name {name} type ipoib pkey {0x8000 | key:#x}"
                CLUSTER.configure(host, add, f"address add {host.ipv4(key)}/24 dev {name}", f"link set {name} up")
        cls.manager.await_log("configured the fabric")

    def setUp(self) -> None:
        CLUSTER.await_carrier(RED, "red")
        CLUSTER.await_carrier(BLUE, "blue")

    def reload(self, text: str) -> None:
        sweeps = self.manager.log().count("configured the fabric")
        CLUSTER.write("/tmp/partitions.conf", text)
        self.manager.signal("HUP")
        self.manager.await_log("configured the fabric", sweeps + 1)

    def assert_reach(self, network: int, allowed: list[tuple[Node, Node]], barred: list[tuple[Node, Node]]) -> None:
        wanted = {(host, peer.ipv4(network)) for host, peer in allowed}
        self.assertEqual(CLUSTER.ping(wanted), wanted)
        self.assertEqual(CLUSTER.ping([(host, peer.ipv4(network)) for host, peer in barred], tries=2), set())

    def test_each_tenant_reaches_its_own_and_never_the_other(self) -> None:
        across = [*zip(RED, BLUE), *zip(BLUE, RED)]
        self.assert_reach(1, list(itertools.permutations(RED, 2)), across)
        self.assert_reach(2, list(itertools.permutations(BLUE[:2], 2)), across)
        self.assertEqual({CLUSTER.interface(host, "red")["operstate"] for host in BLUE}, {"LOWERLAYERDOWN"})

    def test_limited_members_reach_only_full_ones(self) -> None:
        full, limited = BLUE[:2], BLUE[2:]
        mixed = [*itertools.product(full, limited), *itertools.product(limited, full)]
        self.assert_reach(2, mixed, list(itertools.permutations(limited, 2)))

    def test_a_changed_file_moves_hosts_in_and_out(self) -> None:
        self.addCleanup(self.reload, partitions())
        leaver, stayer, newcomer = RED[0], RED[1], BLUE[0]
        self.assert_reach(1, [(leaver, stayer)], [])
        self.reload(partitions(red=[*RED[1:], newcomer], limited=[]))
        self.assert_reach(1, [(newcomer, stayer), (stayer, newcomer)], [(leaver, stayer), (stayer, leaver)])
        self.assert_reach(2, list(itertools.permutations(BLUE[2:], 2)), [])

    def test_a_changed_mtu_reaches_every_interface(self) -> None:
        def await_mtu(mtu: int) -> None:
            until(f"the MTU is {mtu}", lambda: {CLUSTER.interface(host)["mtu"] for host in HOSTS} == {mtu})

        await_mtu(2044)
        self.reload(partitions(mtu=5))
        await_mtu(4092)
        wanted = {(HOSTS[0], peer.ipv4()) for peer in HOSTS[1:]}
        self.assertEqual(CLUSTER.ping(wanted, size=4000), wanted)
        self.reload(partitions())
        await_mtu(2044)


class RunningTraffic(HostsTest):
    """`measure` fails unless every flow comes back. benches/hosts.py compares how long that takes."""

    def assert_no_copies(self, found: outages.Outages) -> None:
        self.assertEqual((found.unicast.repeated, found.multicast.repeated, found.streams.lost), (0, 0, 0), found)

    def test_it_survives_pulled_cables(self) -> None:
        master = bring_up(CLUSTER, Fabtop)

        def pull_unnoticed_at_first(uplink: int) -> None:
            master.job.signal("STOP")
            CLUSTER.command_simulator(f'Unlink "{outages.LEAF}"[{uplink}]')
            CLUSTER.sleep(0.1)
            master.job.signal("CONT")

        found = []
        for uplink in UPLINKS:
            found.append(outages.measure(CLUSTER, partial(pull_unnoticed_at_first, uplink)))
            outages.plug_back(CLUSTER, outages.LEAF, [uplink])
            self.assert_no_copies(found[-1])
        # Otherwise the packets did not go by these cables.
        self.assertGreater(sum(pull.unicast.lost for pull in found), 0)
        self.assertGreater(sum(pull.multicast.lost for pull in found), 0)

    def test_a_drained_spine_can_be_pulled_without_losing_a_unicast_packet(self) -> None:
        master = bring_up(CLUSTER, Fabtop)
        for spine in SPINES:
            found = outages.drain_spine(master, spine)
            self.assert_no_copies(found)
            self.assertEqual(found.unicast.lost, 0, found)

    def test_it_survives_restarts_and_a_failover(self) -> None:
        master = bring_up(CLUSTER, Fabtop, priority=1)
        orderly = outages.restart(master, "TERM")
        self.assertEqual((orderly.unicast.lost, orderly.multicast.lost), (0, 0), orderly)
        self.assert_no_copies(outages.restart(master, "KILL"))
        self.assert_no_copies(outages.fail_over(master))
        self.assertEqual((is_sm(FIRST_SM), is_sm(SECOND_SM)), (False, True))
        self.assert_hosts_follow(SECOND_SM)

    def test_it_survives_a_takeover_from_opensm_and_back(self) -> None:
        master = bring_up(CLUSTER, OpenSm)
        for kind in [Fabtop, OpenSm]:
            found, master = outages.take_over(master, kind)
            self.assert_no_copies(found)
            self.assert_hosts_follow(master.node)

    def assert_hosts_follow(self, master: Node) -> None:
        self.assertEqual({int(CLUSTER.port_file(host, "sm_lid"), 16) for host in HOSTS}, {CLUSTER.lid(master)})
        for host in HOSTS:
            CLUSTER.configure(host, "neighbour flush dev ib0")
        self.assert_all_reach_each_other()

    def test_hosts_that_boot_while_the_sa_starts_come_up_by_themselves(self) -> None:
        # With no SA, each adapter's removal would wait 12 s for its groups to be left.
        for host in HOSTS:
            CLUSTER.unplug(host)
        CLUSTER.stop_managers()
        CLUSTER.boot_host(HOSTS[0])
        CLUSTER.start_fabtop(FIRST_SM)
        for host in HOSTS[1:]:
            CLUSTER.boot_host(host)
            CLUSTER.sleep(0.1)
        CLUSTER.await_carrier()
        self.assert_all_reach_each_other()


class Service(HostsTest):
    """The shipped unit, under the real systemd."""

    def setUp(self) -> None:
        CLUSTER.stop_managers()
        options = f"--sm --device {FIRST_SM.device} --read-only-socket /run/fabtop/watch"
        CLUSTER.write("/etc/default/fabtop", f'FABTOP_OPTIONS="{options}"\n')
        self.addCleanup(CLUSTER.run, f"systemctl stop fabtop; rm -r {SERVICE_LOG} /var/lib/fabtop")
        CLUSTER.run("systemctl start fabtop")
        self.await_log("configured the fabric")

    def await_log(self, pattern: str) -> None:
        until(f"the log has {pattern}", lambda: re.search(pattern, CLUSTER.run(f"cat {SERVICE_LOG}"), re.DOTALL))

    def unit(self) -> Any:
        return dict(line.split("=", 1) for line in CLUSTER.run("systemctl show fabtop").splitlines())

    def test_it_manages_from_its_sandbox_and_others_can_only_watch(self) -> None:
        self.assertTrue(is_sm(FIRST_SM))
        self.assertRegex(CLUSTER.run(f"cat /proc/{self.unit()['MainPID']}/mounts"), r"(?m)^\S+ / \S+ ro,")
        until("the records are stored", lambda: "sa.records" in CLUSTER.run("ls /var/lib/fabtop/*"))
        self.assertIn("24 cables", CLUSTER.run("fabtop --attach topology"))

        def as_nobody(arguments: str, status: int) -> str:
            return CLUSTER.run(f"su nobody -c 'fabtop {arguments}'", status)

        self.assertIn("24 cables", as_nobody("--attach=/run/fabtop/watch topology", 0))
        self.assertIn("read-only", as_nobody("--attach=/run/fabtop/watch port disable leaf000:4 --yes", 2))
        self.assertRegex(as_nobody("--attach=/run/fabtop/socket topology", 2), "(?i)permission")
        self.assertIn("no permission to open sim6:1", as_nobody("--device sim6 topology", 2))

        CLUSTER.run("systemctl reload fabtop")
        self.await_log("settings")
        CLUSTER.run("systemctl stop fabtop")
        self.assertEqual((self.unit()["Result"], is_sm(FIRST_SM)), ("success", False))
        # The kernel now refuses in the manager's place.
        self.assertRegex(CLUSTER.watch("doctor", status=1), r"FAILED +master SM.*refused.*\n.*Start a subnet manager")

    def test_it_names_a_removed_adapter_and_recovers_when_that_returns(self) -> None:
        CLUSTER.unplug(FIRST_SM)
        try:
            self.await_log("sim3:1 is gone: its device was removed or reset.*no device or port")
        finally:
            CLUSTER.plug(FIRST_SM)
        self.await_log("is gone.*configured the fabric")
        self.assertGreater(int(self.unit()["NRestarts"]), 0)
        self.assertEqual(field(CLUSTER.diagnose("smpquery -D portinfo 0,1,4,1,3"), "LinkState"), "Active")
        CLUSTER.await_carrier()
        for host in HOSTS:
            CLUSTER.configure(host, "neighbour flush dev ib0")
        self.assert_all_reach_each_other()
