// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * An adapter with one port. The simulator is its firmware: it runs the port's agents, and says what has changed.
 *
 *   echo SLOT NODE >/sys/module/simhca/parameters/plug     adds the device simSLOT
 *   echo SLOT >/sys/module/simhca/parameters/unplug        removes it, and powers the node off
 */

#include <linux/module.h>

#include "simhca.h"

/* struct ib_port_info ends before these fields of PortInfo. */
#define CAPABILITY_MASK2_BYTE 60
#define EXTENDED_SPEED_BYTE 62

DEFINE_SPINLOCK(simhca_lock);
static struct simhca *adapters[SIMHCA_SLOTS];
/* IPoIB's ethtool operations take the device's parent for granted. */
static struct device *parent;

static struct port_status status_of(struct ib_device *device)
{
	struct port_status status;
	unsigned long flags;

	spin_lock_irqsave(&simhca_lock, flags);
	status = to_simhca(device)->status;
	spin_unlock_irqrestore(&simhca_lock, flags);
	return status;
}

static enum ib_port_state state_in(const struct port_status *status)
{
	return status->info.linkspeed_portstate & 0xf;
}

static u16 pkey_count(const struct port_status *status)
{
	return min_t(u16, be16_to_cpu(status->node.partition_cap), SIMHCA_PKEYS);
}

static int query_device(struct ib_device *device, struct ib_device_attr *attr, struct ib_udata *udata)
{
	struct port_status status = status_of(device);
	const u8 *vendor = status.node.vendor_id;

	*attr = (struct ib_device_attr){
		.sys_image_guid = status.node.system_guid,
		.vendor_id = vendor[0] << 16 | vendor[1] << 8 | vendor[2],
		.vendor_part_id = be16_to_cpu(status.node.device_id),
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
		.max_qp = INT_MAX,
		.max_qp_wr = INT_MAX,
		.max_send_sge = SIMHCA_SEND_SGES,
		.max_recv_sge = 1,
		.max_cq = INT_MAX,
		.max_cqe = INT_MAX,
		.max_pd = INT_MAX,
		.max_ah = INT_MAX,
		.max_mcast_grp = INT_MAX,
		.max_pkeys = pkey_count(&status),
	};
	return 0;
}

static int query_port(struct ib_device *device, u32 port, struct ib_port_attr *attr)
{
	struct port_status status = status_of(device);
	const struct ib_port_info *info = &status.info;
	/* From FDR on, enum ib_port_speed has the bits of LinkSpeedExtActive where PortInfo has them. */
	u8 extended_speed = status.info_bytes[EXTENDED_SPEED_BYTE] & 0xf0;

	attr->subnet_prefix = be64_to_cpu(info->gid_prefix);
	attr->state = state_in(&status);
	attr->phys_state = info->portphysstate_linkdown >> 4;
	attr->lid = be16_to_cpu(info->lid);
	attr->lmc = info->mkeyprot_resv_lmc & 0x7;
	attr->sm_lid = be16_to_cpu(info->sm_lid);
	attr->sm_sl = info->neighbormtu_mastersmsl & 0xf;
	attr->subnet_timeout = info->clientrereg_resv_subnetto & 0x1f;
	attr->port_cap_flags = be32_to_cpu(info->cap_mask);
	attr->port_cap_flags2 = be16_to_cpup((__be16 *)&status.info_bytes[CAPABILITY_MASK2_BYTE]);
	attr->max_mtu = info->inittypereply_mtucap & 0xf;
	attr->active_mtu = info->neighbormtu_mastersmsl >> 4;
	attr->max_msg_sz = SIMHCA_MTU;
	attr->max_vl_num = info->vlcap_inittype >> 4;
	attr->active_width = info->link_width_active;
	attr->active_speed = extended_speed ?: info->linkspeedactive_enabled >> 4;
	attr->bad_pkey_cntr = be16_to_cpu(info->pkey_violations);
	attr->gid_tbl_len = 1;
	attr->pkey_tbl_len = pkey_count(&status);
	return 0;
}

static int get_port_immutable(struct ib_device *device, u32 port, struct ib_port_immutable *immutable)
{
	struct port_status status = status_of(device);

	immutable->gid_tbl_len = 1;
	immutable->pkey_tbl_len = pkey_count(&status);
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static int query_gid(struct ib_device *device, u32 port, int index, union ib_gid *gid)
{
	struct port_status status = status_of(device);

	gid->global.subnet_prefix = status.info.gid_prefix;
	gid->global.interface_id = status.node.port_guid;
	return 0;
}

static int query_pkey(struct ib_device *device, u32 port, u16 index, u16 *pkey)
{
	if (index >= SIMHCA_PKEYS)
		return -EINVAL;
	*pkey = be16_to_cpu(READ_ONCE(to_simhca(device)->status.pkeys[index]));
	return 0;
}

/* This is how the issm device sets IsSM, and ib_cm its own capability. */
static int modify_port(struct ib_device *device, u32 port, int mask, struct ib_port_modify *change)
{
	__be32 masks[] = { cpu_to_be32(change->set_port_cap_mask), cpu_to_be32(change->clr_port_cap_mask) };

	return link_ask(FRAME_CAPABILITIES, to_simhca(device)->slot, masks, sizeof(masks), NULL, 0);
}

/* Answers an SMP with no hops, or sysfs asking for counters. All else is left to the kernel's agents. */
static int process_mad(struct ib_device *device, int flags, u32 port, const struct ib_wc *wc, const struct ib_grh *grh,
		       const struct ib_mad *in, struct ib_mad *out, size_t *out_size, u16 *out_pkey_index)
{
	const struct ib_mad_hdr *header = &in->mad_hdr;
	bool is_request = header->method == IB_MGMT_METHOD_GET || header->method == IB_MGMT_METHOD_SET;
	bool is_sm_info = header->mgmt_class != IB_MGMT_CLASS_PERF_MGMT && header->attr_id == IB_SMP_ATTR_SM_INFO;
	/* Only ib_mad_recv_done passes a GRH, and the simulator's agents have had their turn at what it receives. */
	bool has_arrived = grh;
	int error;

	if (has_arrived || !is_request || is_sm_info)
		return IB_MAD_RESULT_SUCCESS;
	error = link_ask(FRAME_LOCAL_MAD, to_simhca(device)->slot, in, sizeof(*in), out, sizeof(*out));
	if (error == -ENODATA)
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	return error ? IB_MAD_RESULT_FAILURE : IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

static int keep_no_pd_state(struct ib_pd *pd, struct ib_udata *udata)
{
	return 0;
}

/* Nothing registers memory, but no client attaches to a device without these three (ib_device_check_mandatory). */
static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access, struct ib_udata *udata)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	return -EOPNOTSUPP;
}

struct simhca_pd {
	struct ib_pd pd;
};

static const struct ib_device_ops adapter_operations = {
	.owner = THIS_MODULE,
	.query_device = query_device,
	.query_port = query_port,
	.get_port_immutable = get_port_immutable,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.modify_port = modify_port,
	.process_mad = process_mad,
	.alloc_pd = keep_no_pd_state,
	.dealloc_pd = keep_no_pd_state,
	.get_dma_mr = get_dma_mr,
	.reg_user_mr = reg_user_mr,
	.dereg_mr = dereg_mr,
	INIT_RDMA_OBJ_SIZE(ib_pd, simhca_pd, pd),
};

static void raise_event(struct simhca *hca, enum ib_event_type type)
{
	struct ib_event event = { .device = &hca->device, .element.port_num = 1, .event = type };

	if (hca->takes_events)
		ib_dispatch_event(&event);
}

static void take_status(struct simhca *hca, const struct port_status *now)
{
	struct port_status before = hca->status;
	bool was_active = state_in(&before) == IB_PORT_ACTIVE;
	bool is_active = state_in(now) == IB_PORT_ACTIVE;

	hca->status = *now;
	if (now->info.gid_prefix != before.info.gid_prefix)
		raise_event(hca, IB_EVENT_GID_CHANGE);
	if (now->info.lid != before.info.lid)
		raise_event(hca, IB_EVENT_LID_CHANGE);
	if (now->info.sm_lid != before.info.sm_lid)
		raise_event(hca, IB_EVENT_SM_CHANGE);
	if (memcmp(now->pkeys, before.pkeys, sizeof(before.pkeys)))
		raise_event(hca, IB_EVENT_PKEY_CHANGE);
	if (is_active != was_active)
		raise_event(hca, is_active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
}

void adapter_receive(const struct frame_header *header, const void *body, size_t length)
{
	const size_t headers = sizeof(struct datagram_header);
	struct simhca *hca;

	/* Completions are handled as this section ends, so that a burst does not use up the receive queue. */
	local_bh_disable();
	spin_lock_irq(&simhca_lock);
	hca = header->slot < SIMHCA_SLOTS ? adapters[header->slot] : NULL;
	if (!hca)
		pr_debug("simhca: slot %d is empty\n", header->slot);
	else if (header->kind == FRAME_DATAGRAM && length >= headers)
		queues_deliver(hca, body, body + headers, length - headers);
	else if (header->kind == FRAME_STATUS && length == sizeof(struct port_status))
		take_status(hca, body);
	else if (header->kind == FRAME_REREGISTER)
		raise_event(hca, IB_EVENT_CLIENT_REREGISTER);
	else
		pr_err("simhca: a frame of kind %d with %zu bytes makes no sense\n", header->kind, length);
	spin_unlock_irq(&simhca_lock);
	local_bh_enable();
}

static void put_in_slot(u8 slot, struct simhca *hca)
{
	spin_lock_irq(&simhca_lock);
	adapters[slot] = hca;
	spin_unlock_irq(&simhca_lock);
}

/* The port may have changed while the device was being registered, when no event could be raised. */
static void start_events(struct simhca *hca, const struct port_status *at_registration)
{
	struct port_status now;

	spin_lock_irq(&simhca_lock);
	now = hca->status;
	hca->status = *at_registration;
	hca->takes_events = true;
	take_status(hca, &now);
	spin_unlock_irq(&simhca_lock);
}

static int register_adapter(struct simhca *hca)
{
	struct ib_device *device = &hca->device;
	struct port_status status = status_of(device);
	char name[IB_DEVICE_NAME_MAX];
	int error;

	device->node_type = RDMA_NODE_IB_CA;
	device->node_guid = status.node.node_guid;
	device->phys_port_cnt = 1;
	device->num_comp_vectors = 1;
	device->dev.parent = parent;
	ib_set_device_ops(device, &adapter_operations);
	ib_set_device_ops(device, &queue_operations);
	snprintf(name, sizeof(name), "sim%d", hca->slot);
	/* With no DMA device, the addresses in work requests are the kernel's own pointers. */
	error = ib_register_device(device, name, NULL);
	if (!error)
		start_events(hca, &status);
	return error;
}

static void release_adapter(struct simhca *hca)
{
	link_ask(FRAME_UNPLUG, hca->slot, NULL, 0, NULL, 0);
	put_in_slot(hca->slot, NULL);
	ib_dealloc_device(&hca->device);
}

/* The kernel runs one writer of a module's parameters at a time. */
static int plug(const char *line, const struct kernel_param *parameter)
{
	char node[IB_DEVICE_NODE_DESC_MAX];
	struct simhca *hca;
	unsigned int slot;
	int error;

	if (sscanf(line, "%u %63s", &slot, node) != 2 || slot >= SIMHCA_SLOTS)
		return -EINVAL;
	if (adapters[slot])
		return -EBUSY;
	hca = ib_alloc_device(simhca, device);
	if (!hca)
		return -ENOMEM;
	hca->slot = slot;
	INIT_LIST_HEAD(&hca->queue_pairs);
	strscpy(hca->device.node_desc, node, sizeof(hca->device.node_desc));
	put_in_slot(slot, hca);

	/* The port's status comes before the answer. */
	error = link_ask(FRAME_PLUG, slot, node, strlen(node), NULL, 0) ?: register_adapter(hca);
	if (error)
		release_adapter(hca);
	return error;
}

static int unplug(const char *line, const struct kernel_param *parameter)
{
	struct simhca *hca;
	unsigned int slot;

	if (kstrtouint(line, 10, &slot) || slot >= SIMHCA_SLOTS)
		return -EINVAL;
	hca = adapters[slot];
	if (!hca)
		return -ENODEV;
	spin_lock_irq(&simhca_lock);
	hca->takes_events = false;
	spin_unlock_irq(&simhca_lock);
	ib_unregister_device(&hca->device);
	release_adapter(hca);
	return 0;
}

module_param_call(plug, plug, NULL, NULL, 0200);
module_param_call(unplug, unplug, NULL, NULL, 0200);

/* There is no way to unload it: the guest is thrown away. */
static int __init simhca_init(void)
{
	parent = root_device_register("simhca");
	return IS_ERR(parent) ? PTR_ERR(parent) : link_register();
}

module_init(simhca_init);
MODULE_DESCRIPTION("InfiniBand adapters on fabtop's simulator, for its tests");
MODULE_LICENSE("Dual MIT/GPL");
