/* Sends COUNT one-hop SMPs straight to the socket of ibsim or `fabtop sim`, and prints the rate of good answers.
 *
 *   IBSIM_SOCKNAME=NAME socket-flood COUNT
 *
 * It asks what mad-flood asks, with as many in flight. But ibsim's preload library costs more for each packet than
 * either simulator does, and this does without it.
 */
#define _GNU_SOURCE
#include <endian.h>
#include <err.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum { WINDOW = 32, MAD = 256, CONNECT = 1, DISCONNECT = 2, GET = 1, GET_RESPONSE = 0x81, NODE_INFO = 0x11 };
#define MAGIC 0xdeadbeef

/* The layouts are those of src/sim/serve/protocol.rs. */
struct control {
	uint32_t magic, client, kind, length, data[16];
};

struct packet {
	uint32_t dlid, slid, destination_qp, source_qp, status;
	uint64_t length;
	uint8_t mad[MAD];
};

/* Binds or connects to an abstract address, whose final zero byte counts. A negative number is left out. */
static void attach(int fd, int (*how)(int, __CONST_SOCKADDR_ARG, socklen_t), const char *role, int number)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, number < 0 ? "%s:%s" : "%s:%s%d",
			      getenv("IBSIM_SOCKNAME"), role, number);
	if (how(fd, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + length + 2))
		err(2, "%s", address.sun_path + 1);
}

static int bound_socket(const char *role)
{
	struct timeval patience = { .tv_sec = 4 };
	int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
	attach(fd, bind, role, getpid());
	return fd;
}

/* Gives our number as a client. */
static uint32_t join(int control)
{
	struct control message = { MAGIC, 0, CONNECT, sizeof message.data, { getpid() } };
	if (write(control, &message, sizeof message) < 0 || read(control, &message, sizeof message) < 0)
		err(2, "connect");
	if (message.kind != CONNECT)
		errx(2, "the simulator refuses us");
	return message.data[0];
}

static void ask_node_info(struct packet *packet, uint32_t transaction)
{
	*packet = (struct packet){ .dlid = 0xffff, .slid = 0xffff, .length = htobe64(MAD) };
	uint8_t *mad = packet->mad;
	mad[0] = 1, mad[1] = 0x81, mad[2] = 1, mad[3] = GET, mad[17] = NODE_INFO;
	mad[7] = 1, mad[129] = 1; /* one hop, out of port 1 */
	mad[32] = mad[33] = mad[34] = mad[35] = 0xff;
	for (int byte = 0; byte < 4; byte++)
		mad[15 - byte] = transaction >> 8 * byte;
}

static int is_good_answer(const struct packet *packet)
{
	const uint8_t *mad = packet->mad;
	int has_port_count = mad[64 + 3] > 0;
	return !packet->status && mad[3] == GET_RESPONSE && !(mad[4] & 0x7f) && !mad[5] && has_port_count;
}

static double now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec + t.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	if (argc != 2 || !getenv("IBSIM_SOCKNAME"))
		errx(2, "usage: IBSIM_SOCKNAME=NAME socket-flood COUNT");
	int count = atoi(argv[1]);
	int control = bound_socket("ctl");
	int data = bound_socket("in");
	attach(control, connect, "ctl", -1);
	uint32_t client = join(control);
	attach(data, connect, "out", client);

	struct packet packets[WINDOW];
	struct iovec buffers[WINDOW];
	struct mmsghdr messages[WINDOW];
	for (int i = 0; i < WINDOW; i++) {
		buffers[i] = (struct iovec){ &packets[i], sizeof packets[i] };
		messages[i] = (struct mmsghdr){ .msg_hdr = { .msg_iov = &buffers[i], .msg_iovlen = 1 } };
	}

	int sent = 0, done = 0, good = 0;
	double began = now();
	while (done < count) {
		int batch = 0;
		while (sent < count && sent - done < WINDOW)
			ask_node_info(&packets[batch++], ++sent);
		if (sendmmsg(data, messages, batch, 0) != batch)
			err(2, "send");
		int received = recvmmsg(data, messages, WINDOW, MSG_WAITFORONE, NULL);
		if (received < 0)
			break;
		for (int i = 0; i < received; i++)
			good += is_good_answer(&packets[i]);
		done += received;
	}
	printf("%d of %d answered, %.0f a second\n", good, count, good / (now() - began));
	struct control farewell = { MAGIC, client, DISCONNECT };
	return write(control, &farewell, sizeof farewell) < 0 || good != count;
}
