/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * simhca: InfiniBand adapters whose ports are those of fabtop's simulator. It is test equipment for the guest of
 * tests/interop/hosts.py, and has only what ib_mad, ib_sa, ib_cm and IPoIB's datagram mode need.
 *
 *   link.c     the stream of frames to and from the simulator
 *   adapter.c  the device, its one port and its events
 *   queues.c   queue pairs, completion queues and address handles
 */
#ifndef SIMHCA_H
#define SIMHCA_H

#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

#define SIMHCA_SLOTS 32
#define SIMHCA_PKEYS 128
#define SIMHCA_MTU 4096
#define SIMHCA_SEND_SGES 32

/* The frames, as src/sim/serve/guest_frames.rs describes them. */
enum frame_kind {
	FRAME_PLUG = 1,
	FRAME_UNPLUG = 2,
	FRAME_CAPABILITIES = 3,
	FRAME_LOCAL_MAD = 4,
	FRAME_ANSWER = 5,
	FRAME_REFUSED = 6,
	FRAME_DATAGRAM = 7,
	FRAME_STATUS = 8,
	FRAME_REREGISTER = 9,
};

struct frame_header {
	__be16 length;
	u8 kind;
	u8 slot;
	__be32 tag;
} __packed;

struct datagram_header {
	__be16 lid;
	u8 sl;
	u8 path_bits;
	__be32 source_qp;
	__be32 destination_qp;
	__be32 qkey;
	__be16 pkey_index;
	__be16 pkey;
	/* Both are zero if the packet has no GRH. */
	union ib_gid source_gid;
	union ib_gid destination_gid;
} __packed;

struct node_info {
	u8 base_version;
	u8 class_version;
	u8 node_type;
	u8 num_ports;
	__be64 system_guid;
	__be64 node_guid;
	__be64 port_guid;
	__be16 partition_cap;
	__be16 device_id;
	__be32 revision;
	u8 local_port;
	u8 vendor_id[3];
} __packed;

struct port_status {
	struct node_info node;
	union {
		struct ib_port_info info;
		u8 info_bytes[IB_SMP_DATA_SIZE];
	};
	__be16 pkeys[SIMHCA_PKEYS];
} __packed;

#define LONGEST_BODY (sizeof(struct datagram_header) + SIMHCA_MTU)

struct frame {
	struct list_head list;
	struct frame_header header;
	u8 body[];
};

struct simhca {
	struct ib_device device;
	u8 slot;
	bool takes_events;
	struct port_status status;
	struct list_head queue_pairs;
};

static inline struct simhca *to_simhca(struct ib_device *device)
{
	return container_of(device, struct simhca, device);
}

/* Guards every adapter with its queues. The guest has one processor, so finer locks would gain nothing. */
extern spinlock_t simhca_lock;

int link_register(void);
struct frame *link_new_frame(enum frame_kind kind, u8 slot, size_t length, gfp_t flags);
void link_send(struct frame *frame);
int link_ask(enum frame_kind kind, u8 slot, const void *question, size_t length, void *answer, size_t answer_length);

void adapter_receive(const struct frame_header *header, const void *body, size_t length);

extern const struct ib_device_ops queue_operations;
void queues_deliver(struct simhca *hca, const struct datagram_header *datagram, const void *payload, size_t length);

#endif
