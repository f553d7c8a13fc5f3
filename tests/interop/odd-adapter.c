/* A libibumad that makes ibsim's port look like adapters that ibsim cannot be. It passes each call on to the real one.
 *
 *   ODD_ADAPTER=split    QP1 on mlx5_1 and QP0 on smi0, behind an Ethernet port and a port with no GUID
 *   ODD_ADAPTER=virtual  the same without smi0; mlx5_1 accepts SMP agents, refuses every SMP, and needs a GRH for the SA
 *
 * The management P_Key is at index 2, and any other is refused. A file named "removed" removes the devices.
 *
 * ibsim's own libraries link the real libibumad, so this one cannot take its name. Built with LOAD_INSTEAD set to its
 * path, this file gives a preload library that hands it to the programs that load libibumad at run time.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/umad.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

#ifdef LOAD_INSTEAD
void *dlopen(const char *name, int flags)
{
	return REAL(dlopen)(name && !strcmp(name, "libibumad.so.3") ? LOAD_INSTEAD : name, flags);
}
#else

enum { MANAGEMENT_INDEX = 2, SM_DISABLED = 0x400, HEADER = 64, SA = 3 };

static const char names[][UMAD_CA_NAME_LEN] = { "ether0", "mlx5_0", "mlx5_1", "smi0" };
static const uint8_t sa_gid[16] = { 0xfe, 0x80, [8] = 2, [15] = 2 };
static int qp0_fd = -1;

static int is_split(void) { return !strcmp(getenv("ODD_ADAPTER"), "split"); }
static int is_smp(int management_class) { return (management_class & 0x7f) == 1; }
static int fail(int code) { return -(errno = code); }

int umad_get_cas_names(char cas[][UMAD_CA_NAME_LEN], int max)
{
	memcpy(cas, names, sizeof names);
	return is_split() ? 4 : 3;
}

int umad_get_ca(const char *name, umad_ca_t *ca)
{
	if (REAL(umad_get_ca)("ibsim0", ca) < 0)
		return fail(ENODEV);
	umad_port_t *port = ca->ports[1];
	port->pkeys[0] = 0x8001;
	port->pkeys[MANAGEMENT_INDEX] = 0xffff;
	if (!strcmp(name, "ether0"))
		strcpy(port->link_layer, "Ethernet");
	if (!strcmp(name, "mlx5_0"))
		port->port_guid = 0;
	if (!strcmp(name, "mlx5_1") && is_split())
		port->capmask |= htobe32(SM_DISABLED);
	return 0;
}

int umad_open_port(const char *name, int port)
{
	int fd = REAL(umad_open_port)("ibsim0", port);
	if (!strcmp(name, "smi0"))
		qp0_fd = fd;
	return fd;
}

int umad_get_issm_path(const char *name, int port, char path[], int max)
{
	return strcmp(name, "smi0") ? fail(EINVAL) : REAL(umad_get_issm_path)("ibsim0", port, path, max);
}

int umad_register(int fd, int management_class, int version, uint8_t rmpp, long methods[16 / sizeof(long)])
{
	if (is_split() && is_smp(management_class) != (fd == qp0_fd))
		return fail(EPROTONOSUPPORT);
	return REAL(umad_register)(fd, management_class, version, rmpp, methods);
}

int umad_send(int fd, int agent, void *umad, int length, int timeout, int retries)
{
	int smp = is_smp(((uint8_t *)umad)[HEADER + 1]);
	if (smp ? fd != qp0_fd : ((ib_user_mad_t *)umad)->addr.pkey_index != MANAGEMENT_INDEX)
		return fail(EINVAL);
	ib_mad_addr_t *to = &((ib_user_mad_t *)umad)->addr;
	if (!is_split() && ((uint8_t *)umad)[HEADER + 1] == SA && (!to->grh_present || memcmp(to->gid, sa_gid, 16)))
		return fail(EINVAL);
	return REAL(umad_send)(fd, agent, umad, length, timeout, retries);
}

int umad_recv(int fd, void *umad, int *length, int timeout)
{
	int result = access("removed", F_OK) ? REAL(umad_recv)(fd, umad, length, timeout) : fail(EIO);
	((ib_user_mad_t *)umad)->addr.pkey_index = MANAGEMENT_INDEX;
	return result;
}
#endif
