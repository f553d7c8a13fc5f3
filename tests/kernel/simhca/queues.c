// SPDX-License-Identifier: MIT OR GPL-2.0
/* Queue pairs for unreliable datagrams, with their completion queues, address handles and multicast groups. */

#include <linux/interrupt.h>
#include <rdma/ib_cache.h>

#include "simhca.h"

#define FIRST_ORDINARY_QP 2
#define PKEY_FULL_MEMBER 0x8000
/* A Q_Key with this bit stands for that of the sending queue pair. */
#define QKEY_OF_SENDER 0x80000000
#define GRH_VERSION 6
#define GRH_NEXT_HEADER_BTH 0x1b

/* A work request: on its queue pair while it awaits a packet, and then on its completion queue. */
struct work {
	struct list_head list;
	struct ib_sge buffer;
	struct ib_wc completion;
};

struct simhca_cq {
	struct ib_cq cq;
	struct list_head completed;
	bool is_armed;
	/* Stands for the interrupt. A client posts under locks that its handler may want. */
	struct tasklet_struct notifier;
};

struct simhca_qp {
	struct ib_qp qp;
	struct list_head list;
	enum ib_qp_state state;
	bool signals_all;
	u32 qkey;
	u16 pkey_index;
	struct list_head receives;
	struct list_head groups;
};

struct group {
	struct list_head list;
	union ib_gid gid;
};

struct simhca_ah {
	struct ib_ah ah;
	struct rdma_ah_attr attr;
};

#define to_cq(pointer) container_of(pointer, struct simhca_cq, cq)
#define to_qp(pointer) container_of(pointer, struct simhca_qp, qp)
#define to_ah(pointer) container_of(pointer, struct simhca_ah, ah)

static void free_works(struct list_head *works, const struct ib_qp *of)
{
	struct work *work, *next;

	list_for_each_entry_safe(work, next, works, list) {
		if (work->completion.qp == of) {
			list_del(&work->list);
			kfree(work);
		}
	}
}

static void complete_work(struct ib_cq *ib_cq, struct work *work, enum ib_wc_status status)
{
	struct simhca_cq *cq = to_cq(ib_cq);

	work->completion.status = status;
	list_move_tail(&work->list, &cq->completed);
	if (cq->is_armed) {
		cq->is_armed = false;
		tasklet_schedule(&cq->notifier);
	}
}

static struct work *new_work(struct ib_qp *qp, u64 id, enum ib_wc_opcode opcode)
{
	struct work *work = kzalloc(sizeof(*work), GFP_ATOMIC);

	if (work) {
		INIT_LIST_HEAD(&work->list);
		work->completion = (struct ib_wc){ .wr_id = id, .qp = qp, .opcode = opcode, .port_num = 1 };
	}
	return work;
}

static void notify(struct tasklet_struct *notifier)
{
	struct simhca_cq *cq = from_tasklet(cq, notifier, notifier);

	cq->cq.comp_handler(&cq->cq, cq->cq.cq_context);
}

static int create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *attr, struct ib_udata *udata)
{
	cq->cqe = attr->cqe;
	INIT_LIST_HEAD(&to_cq(cq)->completed);
	tasklet_setup(&to_cq(cq)->notifier, notify);
	return 0;
}

/* Its queue pairs are gone, and took their completions with them. */
static int destroy_cq(struct ib_cq *cq, struct ib_udata *udata)
{
	tasklet_kill(&to_cq(cq)->notifier);
	return 0;
}

static int poll_cq(struct ib_cq *cq, int room, struct ib_wc *completions)
{
	struct list_head *completed = &to_cq(cq)->completed;
	unsigned long flags;
	int count;

	spin_lock_irqsave(&simhca_lock, flags);
	for (count = 0; count < room && !list_empty(completed); count++) {
		struct work *work = list_first_entry(completed, struct work, list);

		completions[count] = work->completion;
		list_del(&work->list);
		kfree(work);
	}
	spin_unlock_irqrestore(&simhca_lock, flags);
	return count;
}

static int req_notify_cq(struct ib_cq *cq, enum ib_cq_notify_flags wanted)
{
	unsigned long flags;
	bool has_missed;

	spin_lock_irqsave(&simhca_lock, flags);
	to_cq(cq)->is_armed = true;
	has_missed = !list_empty(&to_cq(cq)->completed);
	spin_unlock_irqrestore(&simhca_lock, flags);
	return has_missed && (wanted & IB_CQ_REPORT_MISSED_EVENTS);
}

static int create_qp(struct ib_qp *ib_qp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	static atomic_t ordinary_qps;
	struct simhca_qp *qp = to_qp(ib_qp);

	if (attr->create_flags)
		return -EOPNOTSUPP;
	if (attr->qp_type == IB_QPT_SMI)
		ib_qp->qp_num = 0;
	else if (attr->qp_type == IB_QPT_GSI)
		ib_qp->qp_num = 1;
	else if (attr->qp_type == IB_QPT_UD)
		ib_qp->qp_num = FIRST_ORDINARY_QP + atomic_fetch_inc(&ordinary_qps);
	else
		return -EOPNOTSUPP;

	qp->signals_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR;
	INIT_LIST_HEAD(&qp->receives);
	INIT_LIST_HEAD(&qp->groups);
	spin_lock_irq(&simhca_lock);
	list_add_tail(&qp->list, &to_simhca(ib_qp->device)->queue_pairs);
	spin_unlock_irq(&simhca_lock);
	return 0;
}

static void forget_works(struct simhca_qp *qp)
{
	free_works(&qp->receives, &qp->qp);
	free_works(&to_cq(qp->qp.recv_cq)->completed, &qp->qp);
	free_works(&to_cq(qp->qp.send_cq)->completed, &qp->qp);
}

static void flush_receives(struct simhca_qp *qp)
{
	struct work *work, *next;

	list_for_each_entry_safe(work, next, &qp->receives, list)
		complete_work(qp->qp.recv_cq, work, IB_WC_WR_FLUSH_ERR);
}

static int modify_qp(struct ib_qp *ib_qp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct simhca_qp *qp = to_qp(ib_qp);

	if ((mask & IB_QP_PKEY_INDEX) && attr->pkey_index >= SIMHCA_PKEYS)
		return -EINVAL;
	spin_lock_irq(&simhca_lock);
	if (mask & IB_QP_QKEY)
		qp->qkey = attr->qkey;
	if (mask & IB_QP_PKEY_INDEX)
		qp->pkey_index = attr->pkey_index;
	if (mask & IB_QP_STATE)
		qp->state = attr->qp_state;
	if (qp->state == IB_QPS_ERR)
		flush_receives(qp);
	if (qp->state == IB_QPS_RESET)
		forget_works(qp);
	spin_unlock_irq(&simhca_lock);
	return 0;
}

static int query_qp(struct ib_qp *ib_qp, struct ib_qp_attr *attr, int mask, struct ib_qp_init_attr *init_attr)
{
	struct simhca_qp *qp = to_qp(ib_qp);

	*attr = (struct ib_qp_attr){ .qp_state = qp->state, .qkey = qp->qkey, .pkey_index = qp->pkey_index, .port_num = 1 };
	return 0;
}

/* ib_destroy_qp refuses one that is still in a group. */
static int destroy_qp(struct ib_qp *qp, struct ib_udata *udata)
{
	spin_lock_irq(&simhca_lock);
	list_del(&to_qp(qp)->list);
	forget_works(to_qp(qp));
	spin_unlock_irq(&simhca_lock);
	return 0;
}

static struct datagram_header address_of(const struct simhca_qp *qp, const struct ib_ud_wr *request)
{
	const struct port_status *status = &to_simhca(qp->qp.device)->status;
	const struct rdma_ah_attr *to = &to_ah(request->ah)->attr;
	struct datagram_header datagram = {
		.lid = cpu_to_be16(rdma_ah_get_dlid(to)),
		.sl = rdma_ah_get_sl(to),
		.path_bits = rdma_ah_get_path_bits(to),
		.source_qp = cpu_to_be32(qp->qp.qp_num),
		.destination_qp = cpu_to_be32(request->remote_qpn),
		.qkey = cpu_to_be32(request->remote_qkey & QKEY_OF_SENDER ? qp->qkey : request->remote_qkey),
		.pkey_index = cpu_to_be16(qp->qp.qp_type == IB_QPT_GSI ? request->pkey_index : qp->pkey_index),
	};

	if (rdma_ah_get_ah_flags(to) & IB_AH_GRH) {
		datagram.source_gid.global.subnet_prefix = status->info.gid_prefix;
		datagram.source_gid.global.interface_id = status->node.port_guid;
		datagram.destination_gid = rdma_ah_read_grh(to)->dgid;
	}
	return datagram;
}

static int transmit(struct simhca_qp *qp, const struct ib_send_wr *request)
{
	struct datagram_header datagram = address_of(qp, ud_wr(request));
	size_t length = sizeof(datagram);
	struct frame *frame;
	u8 *end;
	int i;

	for (i = 0; i < request->num_sge; i++)
		length += request->sg_list[i].length;
	if (length > LONGEST_BODY)
		return -EMSGSIZE;
	frame = link_new_frame(FRAME_DATAGRAM, to_simhca(qp->qp.device)->slot, length, GFP_ATOMIC);
	if (!frame)
		return -ENOMEM;

	memcpy(frame->body, &datagram, sizeof(datagram));
	end = frame->body + sizeof(datagram);
	for (i = 0; i < request->num_sge; i++) {
		memcpy(end, (void *)(uintptr_t)request->sg_list[i].addr, request->sg_list[i].length);
		end += request->sg_list[i].length;
	}
	link_send(frame);
	return 0;
}

static int post_one_send(struct simhca_qp *qp, const struct ib_send_wr *request)
{
	struct work *work;
	int error;

	if (request->opcode != IB_WR_SEND || qp->state < IB_QPS_RTS)
		return -EINVAL;
	work = new_work(&qp->qp, request->wr_id, IB_WC_SEND);
	if (!work)
		return -ENOMEM;
	if (qp->state == IB_QPS_ERR) {
		complete_work(qp->qp.send_cq, work, IB_WC_WR_FLUSH_ERR);
		return 0;
	}
	error = transmit(qp, request);
	if (!error && (qp->signals_all || (request->send_flags & IB_SEND_SIGNALED)))
		complete_work(qp->qp.send_cq, work, IB_WC_SUCCESS);
	else
		kfree(work);
	return error;
}

static int post_send(struct ib_qp *qp, const struct ib_send_wr *request, const struct ib_send_wr **refused)
{
	unsigned long flags;
	int error = 0;

	spin_lock_irqsave(&simhca_lock, flags);
	for (; request && !error; request = request->next) {
		error = post_one_send(to_qp(qp), request);
		if (error)
			*refused = request;
	}
	spin_unlock_irqrestore(&simhca_lock, flags);
	return error;
}

static int post_one_receive(struct simhca_qp *qp, const struct ib_recv_wr *request)
{
	struct work *work;

	if (request->num_sge != 1 || qp->state == IB_QPS_RESET)
		return -EINVAL;
	work = new_work(&qp->qp, request->wr_id, IB_WC_RECV);
	if (!work)
		return -ENOMEM;
	work->buffer = request->sg_list[0];
	list_add_tail(&work->list, &qp->receives);
	if (qp->state == IB_QPS_ERR)
		flush_receives(qp);
	return 0;
}

static int post_recv(struct ib_qp *qp, const struct ib_recv_wr *request, const struct ib_recv_wr **refused)
{
	unsigned long flags;
	int error = 0;

	spin_lock_irqsave(&simhca_lock, flags);
	for (; request && !error; request = request->next) {
		error = post_one_receive(to_qp(qp), request);
		if (error)
			*refused = request;
	}
	spin_unlock_irqrestore(&simhca_lock, flags);
	return error;
}

static struct group *find_group(struct simhca_qp *qp, const void *gid)
{
	struct group *group;

	list_for_each_entry(group, &qp->groups, list)
		if (!memcmp(&group->gid, gid, sizeof(group->gid)))
			return group;
	return NULL;
}

static int attach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	struct group *group = kzalloc(sizeof(*group), GFP_KERNEL);

	if (!group)
		return -ENOMEM;
	group->gid = *gid;
	spin_lock_irq(&simhca_lock);
	list_add(&group->list, &to_qp(qp)->groups);
	spin_unlock_irq(&simhca_lock);
	return 0;
}

static int detach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	struct group *group;
	int error = -EINVAL;

	spin_lock_irq(&simhca_lock);
	group = find_group(to_qp(qp), gid);
	if (group) {
		list_del(&group->list);
		kfree(group);
		error = 0;
	}
	spin_unlock_irq(&simhca_lock);
	return error;
}

static bool is_addressed_to(struct simhca_qp *qp, const struct datagram_header *datagram)
{
	u32 number = be32_to_cpu(datagram->destination_qp);

	return number == IB_MULTICAST_QPN ? !!find_group(qp, &datagram->destination_gid) : number == qp->qp.qp_num;
}

/* The simulator has checked the P_Key against the port's table. An ordinary queue pair is in one partition of those. */
static bool has_keys_of(const struct simhca_qp *qp, const struct datagram_header *datagram)
{
	u16 own = be16_to_cpu(to_simhca(qp->qp.device)->status.pkeys[qp->pkey_index]);
	u16 offered = be16_to_cpu(datagram->pkey);
	bool is_same_partition = !((own ^ offered) & ~PKEY_FULL_MEMBER);
	bool has_full_member = (own | offered) & PKEY_FULL_MEMBER;

	if (qp->qp.qp_type != IB_QPT_UD)
		return true;
	return is_same_partition && has_full_member && be32_to_cpu(datagram->qkey) == qp->qkey;
}

/* A receive buffer starts with room for a GRH, whether or not the packet has one. */
static void receive(struct simhca_qp *qp, const struct datagram_header *datagram, const void *payload, size_t length)
{
	struct work *work = list_first_entry_or_null(&qp->receives, struct work, list);
	union ib_gid destination = datagram->destination_gid;
	struct ib_grh *grh;

	if (!work)
		return;
	if (sizeof(*grh) + length > work->buffer.length) {
		complete_work(qp->qp.recv_cq, work, IB_WC_LOC_LEN_ERR);
		return;
	}
	grh = (void *)(uintptr_t)work->buffer.addr;
	*grh = (struct ib_grh){
		.version_tclass_flow = cpu_to_be32(GRH_VERSION << 28),
		.next_hdr = GRH_NEXT_HEADER_BTH,
		.sgid = datagram->source_gid,
		.dgid = destination,
	};
	memcpy(grh + 1, payload, length);
	work->completion.byte_len = sizeof(*grh) + length;
	work->completion.wc_flags = rdma_is_zero_gid(&destination) ? 0 : IB_WC_GRH;
	work->completion.src_qp = be32_to_cpu(datagram->source_qp);
	work->completion.slid = be16_to_cpu(datagram->lid);
	work->completion.sl = datagram->sl;
	work->completion.dlid_path_bits = datagram->path_bits;
	work->completion.pkey_index = be16_to_cpu(datagram->pkey_index);
	complete_work(qp->qp.recv_cq, work, IB_WC_SUCCESS);
}

/* The caller holds simhca_lock. */
void queues_deliver(struct simhca *hca, const struct datagram_header *datagram, const void *payload, size_t length)
{
	struct simhca_qp *qp;

	list_for_each_entry(qp, &hca->queue_pairs, list) {
		bool is_ready = qp->state == IB_QPS_RTR || qp->state == IB_QPS_RTS;

		if (is_ready && is_addressed_to(qp, datagram) && has_keys_of(qp, datagram))
			receive(qp, datagram, payload, length);
	}
}

static int create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init_attr, struct ib_udata *udata)
{
	to_ah(ah)->attr = *init_attr->ah_attr;
	/* The copy holds no reference to the GID's entry. */
	to_ah(ah)->attr.grh.sgid_attr = NULL;
	return 0;
}

/* ib_mad matches a LID-routed response to its request with this (rcv_has_same_gid). */
static int query_ah(struct ib_ah *ah, struct rdma_ah_attr *attr)
{
	*attr = to_ah(ah)->attr;
	return 0;
}

static int destroy_ah(struct ib_ah *ah, u32 flags)
{
	return 0;
}

const struct ib_device_ops queue_operations = {
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
	.create_qp = create_qp,
	.modify_qp = modify_qp,
	.query_qp = query_qp,
	.destroy_qp = destroy_qp,
	.post_send = post_send,
	.post_recv = post_recv,
	.attach_mcast = attach_mcast,
	.detach_mcast = detach_mcast,
	.create_ah = create_ah,
	.query_ah = query_ah,
	.destroy_ah = destroy_ah,
	INIT_RDMA_OBJ_SIZE(ib_cq, simhca_cq, cq),
	INIT_RDMA_OBJ_SIZE(ib_qp, simhca_qp, qp),
	INIT_RDMA_OBJ_SIZE(ib_ah, simhca_ah, ah),
};
