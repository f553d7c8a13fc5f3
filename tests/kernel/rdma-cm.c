/*
 * Has the kernel's rdma_cm resolve a route or join a group, and prints the result as JSON. It writes to the device
 * itself, because librdmacm wants a verbs provider for the adapter.
 *
 *   rdma-cm route SOURCE DESTINATION
 *   rdma-cm join SOURCE GROUP          stays a member until it is ended
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <rdma/rdma_user_cm.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TIMEOUT_MS 5000

/* From enum rdma_cm_event_type, which the kernel keeps to itself. */
enum event { ADDRESS_RESOLVED = 0, ROUTE_RESOLVED = 2, MULTICAST_JOINED = 12 };

static int device;

static void command(uint32_t code, const void *request, uint16_t size, uint16_t response_size) {
    struct {
        struct rdma_ucm_cmd_hdr header;
        char request[512];
    } message = {.header = {.cmd = code, .in = size, .out = response_size}};
    memcpy(message.request, request, size);
    if (write(device, &message, sizeof message.header + size) < 0) err(1, "command %u", code);
}

static struct rdma_ucm_event_resp await(enum event wanted) {
    struct rdma_ucm_event_resp event;
    struct rdma_ucm_get_event request = {.response = (uintptr_t)&event};
    command(RDMA_USER_CM_CMD_GET_EVENT, &request, sizeof request, sizeof event);
    if (event.event != wanted) errx(1, "event %u with status %d came in place of %u", event.event, event.status, wanted);
    return event;
}

static void put_address(struct sockaddr_in6 *room, const char *text) {
    struct sockaddr_in address = {.sin_family = AF_INET};
    if (!inet_aton(text, &address.sin_addr)) errx(2, "%s is no IPv4 address", text);
    memcpy(room, &address, sizeof address);
}

static uint32_t resolve_address(const char *source, const char *destination) {
    struct rdma_ucm_create_id_resp created;
    /* An id whose uid is 0 gets no events (ucma_event_handler). */
    struct rdma_ucm_create_id create = {.uid = 1, .response = (uintptr_t)&created, .ps = RDMA_PS_UDP};
    command(RDMA_USER_CM_CMD_CREATE_ID, &create, sizeof create, sizeof created);

    struct rdma_ucm_resolve_ip resolve = {.id = created.id, .timeout_ms = TIMEOUT_MS};
    put_address(&resolve.src_addr, source);
    put_address(&resolve.dst_addr, destination);
    command(RDMA_USER_CM_CMD_RESOLVE_IP, &resolve, sizeof resolve, 0);
    await(ADDRESS_RESOLVED);
    return created.id;
}

static void resolve_route(uint32_t id) {
    struct rdma_ucm_resolve_route resolve = {.id = id, .timeout_ms = TIMEOUT_MS};
    command(RDMA_USER_CM_CMD_RESOLVE_ROUTE, &resolve, sizeof resolve, 0);
    await(ROUTE_RESOLVED);

    struct rdma_ucm_query_route_resp route;
    struct rdma_ucm_query query = {.id = id, .response = (uintptr_t)&route};
    command(RDMA_USER_CM_CMD_QUERY_ROUTE, &query, sizeof query, sizeof route);
    struct ib_user_path_rec *path = route.ib_route;
    printf("{\"slid\": %u, \"dlid\": %u, \"pkey\": %u, \"mtu\": %u, \"rate\": %u, \"reversible\": %u}\n", ntohs(path->slid),
           ntohs(path->dlid), ntohs(path->pkey), path->mtu, path->rate, path->reversible);
}

static void join(uint32_t id, const char *group) {
    struct rdma_ucm_create_id_resp joined;
    struct rdma_ucm_join_ip_mcast request = {.id = id, .response = (uintptr_t)&joined};
    put_address(&request.addr, group);
    command(RDMA_USER_CM_CMD_JOIN_IP_MCAST, &request, sizeof request, sizeof joined);
    struct rdma_ucm_ud_param destination = await(MULTICAST_JOINED).param.ud;
    printf("{\"mlid\": %u, \"qp\": %u, \"qkey\": %u}\n", destination.ah_attr.dlid, destination.qp_num, destination.qkey);
    fflush(stdout);
    pause();
}

int main(int count, char **words) {
    if (count != 4 || (strcmp(words[1], "route") && strcmp(words[1], "join")))
        errx(2, "usage: rdma-cm route|join SOURCE DESTINATION");
    device = open("/dev/infiniband/rdma_cm", O_RDWR);
    if (device < 0) err(1, "/dev/infiniband/rdma_cm");
    uint32_t id = resolve_address(words[2], words[3]);
    if (!strcmp(words[1], "route"))
        resolve_route(id);
    else
        join(id, words[3]);
    return 0;
}
