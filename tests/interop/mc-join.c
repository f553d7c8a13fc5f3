/* Joins the default partition's IPoIB broadcast group, as a host's kernel does. Exits 0 if the SA agrees. */
#include <infiniband/umad.h>
#include <stdio.h>
#include <string.h>

enum { MAD = 256, SA = 3, SET = 2, MC_MEMBER_RECORD = 0x38, RECORD = 56, GSI_QKEY = 0x80010000 };

int main(void)
{
	static const uint8_t broadcast[16] = {0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [12] = 0xff, 0xff, 0xff, 0xff};
	umad_port_t own;
	int port = umad_open_port(NULL, 0), length = MAD;
	if (port < 0 || umad_get_port(NULL, 0, &own) < 0)
		return 2;
	int agent = umad_register(port, SA, 2, 1, NULL);
	void *umad = umad_alloc(1, umad_size() + MAD);
	uint8_t *mad = umad_get_mad(umad);
	mad[0] = 1, mad[1] = SA, mad[2] = 2, mad[3] = SET, mad[15] = 1, mad[17] = MC_MEMBER_RECORD;
	mad[53] = 1, mad[55] = 3; /* the mask: JoinState, PortGID and MGID */
	memcpy(mad + RECORD, broadcast, 16);
	mad[RECORD + 16] = 0xfe, mad[RECORD + 17] = 0x80;
	memcpy(mad + RECORD + 24, &own.port_guid, 8);
	mad[RECORD + 48] = 1; /* a full member */
	umad_set_addr(umad, own.sm_lid, 1, 0, GSI_QKEY);
	if (umad_send(port, agent, umad, MAD, 5000, 0) < 0 || umad_recv(port, umad, &length, 6000) < 0)
		return 2;
	printf("send status %d, SA status 0x%02x%02x\n", umad_status(umad), mad[4], mad[5]);
	return umad_status(umad) || mad[4] || mad[5];
}
