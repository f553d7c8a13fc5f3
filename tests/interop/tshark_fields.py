"""Which of tshark's InfiniBand fields is which of ours."""

from collections.abc import Callable
from typing import Any


def pairs(prefix: str, text: str) -> dict[str, str]:
    """Words of the form `ours:theirs`. A word alone is ours, and theirs is the same without underscores."""
    found = {}
    for word in text.split():
        ours, _, theirs = word.partition(":")
        theirs = theirs or ours.replace("_", "")
        found[ours] = theirs if "." in theirs else f"{prefix}.{theirs}"
    return found


NODE = pairs(
    "nodeinfo",
    """base_version class_version node_type num_ports system_guid:systemimageguid node_guid port_guid partition_cap
    device_id revision local_port:localportnum vendor_id""",
)
DESCRIPTION = pairs("nodedescription", "description:nodestring")
SWITCH = pairs(
    "switchinfo",
    """linear_cap:linearfdbcap random_cap:randomfdbcap multicast_cap:multicastfdbcap linear_top:linearfdbtop
    default_port default_multicast_primary_port default_multicast_other_port:defaultmulticastnotprimaryport
    life_time:lifetimevalue port_state_change optimized_sl_to_vl:optimizedsltovlmappingprogramming lids_per_port
    partition_enforcement_cap inbound_enforcement_cap outbound_enforcement_cap filter_raw_inbound_cap
    filter_raw_outbound_cap enhanced_port0:enhancedportzero""",
)
PORT = pairs(
    "portinfo",
    """gid_prefix:guid lid sm_lid:mastersmlid capability_mask diag_code m_key_lease:m_keyleaseperiod
    local_port:localportnum width_enabled:linkwidthenabled width_supported:linkwidthsupported
    width_active:linkwidthactive speed_supported:linkspeedsupported state:portstate physical_state:portphysicalstate
    link_down_default:linkdowndefaultstate m_key_protect:m_keyprotectbits lmc speed_active:linkspeedactive
    speed_enabled:linkspeedenabled neighbor_mtu sm_sl:mastersmsl vl_cap init_type vl_high_limit
    vl_arbitration_high_cap vl_arbitration_low_cap init_type_reply mtu_cap vl_stall_count hoq_life operational_vls
    enforce_inbound:partitionenforcementinbound enforce_outbound:partitionenforcementoutbound filter_raw_inbound
    filter_raw_outbound m_key_violations:m_keyviolations p_key_violations:p_keyviolations
    q_key_violations:q_keyviolations guid_cap client_reregister subnet_timeout response_time:resptimevalue
    local_phy_errors overrun_errors max_credit_hint round_trip_latency:linkroundtriplatency""",
)
SM = pairs("sminfo", "guid activity_count:actcount priority state:smstate")
NOTICE = pairs(
    "notice",
    """generic:isgeneric notice_type:type producer:producertypevendorid trap:trapnumberdeviceid issuer_lid
    toggle:noticetoggle count:noticecount""",
)
INFORM = pairs(
    "informinfo",
    """gid lid_begin:lidrangebegin lid_end:lidrangeend generic:isgeneric subscribe notice_type:type
    trap:trapnumberdeviceid qpn response_time:resptimevalue producer:producertypevendorid""",
)
GUIDS = {"guids": "switchinfo.guid"}
PKEYS = {"pkeys": "p_keytable.membershiptype*32768+p_keytable.p_keybase"}
VLS = {"vls": "sltovlmappingtable.sltovlhighbits,sltovlmappingtable.sltovllowbits"}
WEIGHTS = {"entries": "vlarbitrationtable.vl*256+vlarbitrationtable.weight"}
EXITS = {"ports": "linearforwardingtable.port"}
MASKS = {"port_masks": "multicastforwardingtable.portmask"}
PATH = """flow_label hop_limit traffic_class:tclass pkey:p_key sl mtu_selector mtu rate_selector rate
    lifetime_selector:packetlifetimeselector lifetime:packetlifetime """
DATA = """port_select counter_select xmit_data:portxmitdata rcv_data:portrcvdata xmit_packets:portxmitpkts
    rcv_packets:portrcvpkts """

LAYOUTS = {
    "Header": pairs(
        "mad",
        """base_version class:mgmtclass class_version method status transaction:transactionid attribute:attributeid
        modifier:attributemodifier hop_pointer:smpdirected.hoppointer hop_count:smpdirected.hopcount""",
    ),
    "SmpHeader": pairs("smpdirected", "dr_slid dr_dlid"),
    # tshark splits the byte of rmpp_response_time and rmpp_flags 4:4. The kernel splits it 5:3, as we do.
    "SaHeader": pairs(
        "rmpp",
        """rmpp_version rmpp_type rmpp_flags rmpp_status rmpp_segment:segmentnumber
        rmpp_length:payloadlength attribute_offset:sa.attributeoffset component_mask:sa.componentmask""",
    ),
    "ClassPortInfo": pairs(
        "classportinfo",
        """base_version class_version capability_mask capability_mask2 response_time:resptimevalue redirect_gid
        redirect_traffic_class:redirecttc redirect_sl redirect_flow_label:redirectfl redirect_lid redirect_pkey
        redirect_qp redirect_qkey trap_gid trap_traffic_class:traptc trap_sl trap_flow_label:trapfl trap_lid trap_pkey
        trap_qp trap_qkey""",
    ),
    "Notice": NOTICE,
    "GidDetails": pairs("trap", "gid:gidaddr"),
    "SwitchDetails": pairs("trap", "lid:lidaddr"),
    "PortDetails": pairs("trap", "lid:lidaddr port:portno"),
    "ChangeDetails": pairs(
        "trap", "lid:lidaddr other_changes:otherlocalchanges capability_mask description_changed:nodedescriptionchange"
    ),
    "NodeDescription": DESCRIPTION,
    "NodeInfo": NODE,
    "SwitchInfo": SWITCH,
    "GuidInfo": GUIDS,
    "PortInfo": PORT,
    "PKeyTable": PKEYS,
    "SlToVlTable": VLS,
    "VlArbitrationTable": WEIGHTS,
    "LinearForwardingTable": EXITS,
    "MulticastForwardingTable": MASKS,
    "SmInfo": SM,
    "PortCounters": pairs(
        "portcounters",
        DATA
        + """symbol_errors:symbolerrorcounter link_error_recoveries:linkerrorrecoverycounter
        link_downed:linkdownedcounter rcv_errors:portrcverrors rcv_remote_physical_errors:portrcvremotephysicalerrors
        rcv_switch_relay_errors:portrcvswitchrelayerrors xmit_discards:portxmitdiscards
        xmit_constraint_errors:portxmitconstrainterrors rcv_constraint_errors:portrcvconstrainterrors
        local_link_integrity_errors excessive_buffer_overruns:excessivebufferoverrunerrors vl15_dropped""",
    ),
    "PortCountersExtended": pairs(
        "portcounters_ext",
        DATA
        + """unicast_xmit_packets:portunicastxmitpkts unicast_rcv_packets:portunicastrcvpkts
        multicast_xmit_packets:portmulticastxmitpkts multicast_rcv_packets:portmulticastrcvpkts""",
    ),
    "Report": NOTICE,
    "InformInfo": INFORM,
    "InformInfoRecord": INFORM | pairs("informinforecord", "subscriber_gid number:enum"),
    "NodeRecord": NODE | DESCRIPTION | pairs("sa", "lid"),
    "PortInfoRecord": PORT | pairs("sa", "end_port_lid port:portnum"),
    "SlToVlRecord": VLS | pairs("sa", "lid in_port:inputportnum out_port:outputportnum"),
    "SwitchInfoRecord": SWITCH | pairs("sa", "lid"),
    "LinearForwardingRecord": EXITS | pairs("sa", "lid block:blocknum_sixteenbit"),
    "MulticastForwardingRecord": MASKS | pairs("sa", "lid position block:blocknum_ninebit"),
    "SmInfoRecord": SM | pairs("sa", "lid"),
    "LinkRecord": pairs("linkrecord", "from_lid from_port to_port to_lid"),
    "GuidInfoRecord": GUIDS | pairs("sa", "lid block:blocknum_eightbit"),
    "PKeyTableRecord": PKEYS | pairs("sa", "lid block:blocknum_sixteenbit port:portnum"),
    "VlArbitrationRecord": WEIGHTS | pairs("sa", "lid port:outputportnum block:blocknum_eightbit"),
    "ServiceRecord": pairs(
        "linkrecord", "id:serviceid gid:servicegid pkey:servicep_key lease:servicelease name:servicename"
    ),
    "PathRecord": pairs(
        "pathrecord", PATH + "dgid sgid dlid slid raw_traffic reversible num_paths:numbpath preference"
    ),
    "MultiPathRecord": pairs(
        "multipathrecord",
        PATH + "raw_traffic reversible num_paths:numbpath independence:independenceselector sgid_count dgid_count",
    ),
    "McMemberRecord": pairs("mcmemberrecord", PATH + "mgid port_gid qkey:q_key mlid scope join_state proxy_join"),
}


def cm_pairs(message: str, text: str) -> dict[str, str]:
    """As `pairs`, for a message of the connection manager. tshark names some first fields after the message."""
    named = pairs(f"cm.{message}", text)
    return {ours: theirs.removesuffix(".itself") for ours, theirs in named.items()}


COMM_IDS = "local_comm_id remote_comm_id "
# tshark has no fields for MRA, SIDR_REQ, SIDR_REP, LAP and APR. In 4.0 it reads the rate of a REQ from the first
# byte of the flow label, so that is not compared.
CONNECTIONS = {
    "ConnectRequest": cm_pairs(
        "req",
        """local_comm_id:itself service_id local_ca_guid local_qkey local_qpn responder_resources:responderres
        local_eecn initiator_depth:initdepth remote_eecn remote_response_timeout:remoteresptout
        transport:transpsvctype flow_control:e2eflowctrl starting_psn:startpsn local_response_timeout:localresptout
        retry_count:retrcount pkey mtu:pppmtu rdc_exists:rdcexist rnr_retry_count:rnrretrcount max_cm_retries:maxcmretr
        srq extended_transport:ext_transport local_lid:prim_locallid remote_lid:prim_remotelid local_gid:prim_localgid
        remote_gid:prim_remotegid flow_label:prim_flowlabel traffic_class:prim_tfcclass
        hop_limit:prim_hoplim sl:prim_sl subnet_local:prim_subnetlocal ack_timeout:prim_localacktout
        alternate_local_lid:alt_locallid alternate_remote_lid:alt_remotelid alternate_local_gid:alt_localgid
        alternate_remote_gid:alt_remotegid alternate_flow_label:alt_flowlabel
        alternate_traffic_class:alt_tfcclass alternate_hop_limit:alt_hoplim alternate_sl:alt_sl
        alternate_subnet_local:alt_subnetlocal alternate_ack_timeout:alt_localacktout""",
    ),
    "Ipv4Addresses": cm_pairs("req.ip_cm", "ip_version:ipv source_port:sport source_ip:sip4 destination_ip:dip4"),
    "Ipv6Addresses": cm_pairs("req.ip_cm", "ip_version:ipv source_port:sport source_ip:sip6 destination_ip:dip6"),
    "ConnectReply": cm_pairs(
        "rep",
        """local_comm_id:itself remote_comm_id local_qkey local_qpn local_eecn starting_psn:startpsn
        responder_resources:respres initiator_depth:initdepth target_ack_delay:tgtackdelay
        failover_accepted:failoveracc flow_control:e2eflowctrl rnr_retry_count:rnrretrcount srq local_ca_guid""",
    ),
    "ConnectReject": cm_pairs("rej", COMM_IDS + "answered:msgrej information_length:rejinfolen reason"),
    "ReadyToUse": cm_pairs("rtu", COMM_IDS),
    "DisconnectRequest": cm_pairs("dreq", COMM_IDS + "remote_qpn:cm.req.remoteqpneecn"),
    "DisconnectReply": cm_pairs("drsp", COMM_IDS),
}
LAYOUTS |= CONNECTIONS

# Where the two programs show the same bits in different ways: what to do to our value, and to tshark's values.
OURS: dict[str, Callable[[Any], Any]] = {
    # tshark shows only the first half of the block.
    "port_masks": lambda masks: masks[:16],
    # It shows only the first 12 bits of these two.
    "ConnectRequest.flow_label": lambda labels: [labels[0] >> 8],
    "ConnectRequest.alternate_flow_label": lambda labels: [labels[0] >> 8],
    # It leaves out the reserved bits above the VL.
    "entries": lambda entries: [entry & 0x0FFF for entry in entries],
}
THEIRS: dict[str, Callable[[Any], Any]] = {
    # It includes the direction of a directed SMP.
    "status": lambda status: status & 0x7FFF,
    "rmpp_flags": lambda flags: flags & 7,
    "alternate_local_gid": lambda octets: int(octets.replace(":", ""), 16),
    "alternate_remote_gid": lambda octets: int(octets.replace(":", ""), 16),
    "name": lambda name: bytes.fromhex(name.replace(":", "")).rstrip(b"\0").decode(),
}
