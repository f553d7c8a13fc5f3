/* Joins the default partition's IPoIB broadcast group, as a host's kernel does, and prints the SA's answer.
 *
 *   mc-join [ALIAS]
 *
 * With a GUID in hex, it first registers that as an alias of its port, as mlx4 does for a virtual function, and joins
 * under it. It exits with 0 if the SA agrees, 1 if it refuses, and 2 if there is no answer.
 */
#include <endian.h>
#include <infiniband/umad.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAD_SIZE = 256, SA_CLASS = 3, SA_VERSION = 2, SET = 2, TIMEOUT_MS = 5000, GSI_QKEY = 0x80010000 };
enum { GUID_INFO_RECORD = 0x30, MC_MEMBER_RECORD = 0x38 };
/* Offsets in the MAD. */
enum { STATUS = 4, TRANSACTION_END = 15, ATTRIBUTE_LOW = 17, MASK = 48, RECORD = 56 };

static umad_port_t own;
static int port, agent;

/* Sends a Set, and replaces `record` with the one that comes back. It returns only if the SA agrees. */
static void set(uint8_t attribute, uint64_t mask, uint8_t *record, size_t size)
{
	void *umad = umad_alloc(1, umad_size() + MAD_SIZE);
	uint8_t *mad = umad_get_mad(umad);
	const uint8_t header[] = {1, SA_CLASS, SA_VERSION, SET};
	int length = MAD_SIZE;

	memcpy(mad, header, sizeof header);
	mad[TRANSACTION_END] = attribute;
	mad[ATTRIBUTE_LOW] = attribute;
	mask = htobe64(mask);
	memcpy(mad + MASK, &mask, sizeof mask);
	memcpy(mad + RECORD, record, size);
	umad_set_addr(umad, own.sm_lid, 1, 0, GSI_QKEY);
	if (umad_send(port, agent, umad, MAD_SIZE, TIMEOUT_MS, 0) < 0 ||
	    umad_recv(port, umad, &length, TIMEOUT_MS + 1000) < 0 || umad_status(umad)) {
		puts("no answer");
		exit(2);
	}
	if (mad[STATUS] || mad[STATUS + 1]) {
		printf("status 0x%02x%02x\n", mad[STATUS], mad[STATUS + 1]);
		exit(1);
	}
	memcpy(record, mad + RECORD, size);
}

/* GUIDs are big-endian here. */
static void register_alias(uint64_t guid)
{
	enum { LID_BIT = 1 << 0, BLOCK_BIT = 1 << 1, SECOND_GUID_BIT = 1 << 5, SECOND_GUID = 16 };
	uint8_t record[72] = {own.base_lid >> 8, own.base_lid & 0xff};

	memcpy(record + SECOND_GUID, &guid, sizeof guid);
	set(GUID_INFO_RECORD, LID_BIT | BLOCK_BIT | SECOND_GUID_BIT, record, sizeof record);
}

static void join_broadcast(uint64_t guid)
{
	enum { MGID_BIT = 1 << 0, PORT_GID_BIT = 1 << 1, JOIN_STATE_BIT = 1 << 16, FULL_MEMBER = 1 };
	enum { PORT_PREFIX = 16, PORT_GUID = 24, MTU = 38, RATE = 42, SL = 44, JOIN_STATE = 48 };
	uint8_t record[52] = {
		0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [12] = 0xff, 0xff, 0xff, 0xff,
		[PORT_PREFIX] = 0xfe, 0x80,
		[JOIN_STATE] = FULL_MEMBER,
	};

	memcpy(record + PORT_GUID, &guid, sizeof guid);
	set(MC_MEMBER_RECORD, MGID_BIT | PORT_GID_BIT | JOIN_STATE_BIT, record, sizeof record);
	printf("mtu %d rate %d sl %d\n", record[MTU] & 0x3f, record[RATE] & 0x3f, record[SL] >> 4);
}

int main(int argc, char **argv)
{
	port = umad_open_port(NULL, 0);
	if (port < 0 || umad_get_port(NULL, 0, &own) < 0)
		return 2;
	agent = umad_register(port, SA_CLASS, SA_VERSION, 1, NULL);

	uint64_t guid = own.port_guid;
	if (argc > 1) {
		guid = htobe64(strtoull(argv[1], NULL, 16));
		register_alias(guid);
	}
	join_broadcast(guid);
	return 0;
}
