/*
 * IP traffic between the guest's hosts, each of which is a network namespace in /run/netns.
 *
 *   traffic copy BYTES FROM,TO,ADDRESS...          sends that much over TCP for each pair, and checks every byte
 *   traffic flows MS PROTOCOL,FROM,TO,ADDRESS...   sends a number at that interval on each flow, until SIGTERM
 *
 * PROTOCOL is tcp or udp, and ADDRESS is that of TO, or a multicast group which TO joins on ib0. `flows` says "ready"
 * once all of them arrive, and counts from then. After SIGTERM it waits until all arrive again, and prints a line of JSON
 * for each.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PATIENCE_MS 60000
#define MOST_FLOWS 64

struct pair {
    int sender, receiver;
};

struct flow {
    const char *name;
    struct pair sockets;
    /* Numbers start at 1. */
    uint64_t sent, highest_received;
    double last_arrival_ms;
    struct tally {
        uint64_t received, lost, repeated;
        double longest_gap_ms;
    } tally;
};

static double interval_ms;
static volatile sig_atomic_t is_stopping;

static int must(int result, const char *what) {
    if (result < 0) err(1, "%s", what);
    return result;
}

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static int socket_on(const char *host, int type) {
    char path[64];
    snprintf(path, sizeof path, "/run/netns/%s", host);
    int namespace = must(open(path, O_RDONLY), path);
    must(setns(namespace, CLONE_NEWNET), "setns");
    close(namespace);
    return must(socket(AF_INET, type, 0), "socket");
}

static void use_group(int socket, int option, struct in_addr group) {
    struct ip_mreqn request = {.imr_multiaddr = group, .imr_ifindex = if_nametoindex("ib0")};
    must(setsockopt(socket, IPPROTO_IP, option, &request, sizeof request), "multicast");
}

/* `route` is FROM,TO,ADDRESS. */
static struct pair connect_pair(const char *route, int type) {
    char from[32], to[32], address[32];
    struct sockaddr_in target = {.sin_family = AF_INET};
    socklen_t length = sizeof target;
    if (sscanf(route, "%31[^,],%31[^,],%31s", from, to, address) != 3 || !inet_aton(address, &target.sin_addr))
        errx(2, "%s is not FROM,TO,ADDRESS", route);
    bool is_multicast = IN_MULTICAST(ntohl(target.sin_addr.s_addr));

    struct pair pair = {.receiver = socket_on(to, type)};
    must(bind(pair.receiver, (void *)&target, length), "bind");
    must(getsockname(pair.receiver, (void *)&target, &length), "getsockname");
    if (is_multicast) use_group(pair.receiver, IP_ADD_MEMBERSHIP, target.sin_addr);
    if (type == SOCK_STREAM) must(listen(pair.receiver, 1), "listen");

    pair.sender = socket_on(from, type);
    if (is_multicast) use_group(pair.sender, IP_MULTICAST_IF, target.sin_addr);
    must(connect(pair.sender, (void *)&target, length), route);
    if (type == SOCK_STREAM) {
        int listener = pair.receiver;
        pair.receiver = must(accept(listener, NULL, NULL), "accept");
        close(listener);
        must(setsockopt(pair.sender, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "TCP_NODELAY");
    }
    return pair;
}

static void copy(const char *route, size_t size) {
    unsigned char *data = malloc(size), *arrived = malloc(size);
    if (!data || !arrived) err(1, "malloc");
    /* A prime period, so that no block of a packet's size equals the next. */
    for (size_t i = 0; i < size; i++) data[i] = i % 251;
    struct pair pair = connect_pair(route, SOCK_STREAM);
    size_t sent = 0, received = 0;
    while (received < size) {
        struct pollfd ready[] = {{pair.receiver, POLLIN, 0}, {pair.sender, sent < size ? POLLOUT : 0, 0}};
        if (must(poll(ready, 2, PATIENCE_MS), "poll") == 0) errx(1, "%s stalled after %zu bytes", route, received);
        if (ready[0].revents) received += must(recv(pair.receiver, arrived + received, size - received, 0), route);
        if (ready[1].revents) sent += must(send(pair.sender, data + sent, size - sent, MSG_DONTWAIT), route);
    }
    if (memcmp(data, arrived, size)) errx(1, "%s damaged the data", route);
    printf("%s carried %zu bytes\n", route, size);
    close(pair.sender);
    close(pair.receiver);
    free(data);
    free(arrived);
}

static void note_arrival(struct flow *flow, uint64_t number) {
    struct tally *tally = &flow->tally;
    if (number <= flow->highest_received) {
        tally->repeated++;
        return;
    }
    double now = now_ms();
    double gap = now - flow->last_arrival_ms;
    tally->received++;
    tally->lost += number - flow->highest_received - 1;
    if (gap > tally->longest_gap_ms) tally->longest_gap_ms = gap;
    flow->highest_received = number;
    flow->last_arrival_ms = now;
}

/* Sends the next number on each flow, and takes what arrives for an interval. */
static void tick(struct flow *flows, int count) {
    struct pollfd ready[MOST_FLOWS];
    double end = now_ms() + interval_ms;
    for (int i = 0; i < count; i++) {
        /* A number that cannot be sent is lost like any other. */
        uint64_t number = ++flows[i].sent;
        send(flows[i].sockets.sender, &number, sizeof number, MSG_DONTWAIT | MSG_NOSIGNAL);
        ready[i] = (struct pollfd){flows[i].sockets.receiver, POLLIN, 0};
    }
    /* Even a guest that cannot keep up gets time for its other work. */
    double left = end - now_ms();
    usleep(1000 * (left > interval_ms / 2 ? left : interval_ms / 2));
    if (poll(ready, count, 0) < 0 && errno != EINTR) err(1, "poll");
    for (int i = 0; i < count; i++) {
        uint64_t number;
        while (ready[i].revents && recv(ready[i].fd, &number, sizeof number, MSG_DONTWAIT) == sizeof number)
            note_arrival(&flows[i], number);
    }
}

/* Goes on until each flow has delivered a number that had not yet been sent. */
static void await_all(struct flow *flows, int count) {
    uint64_t sent = flows[0].sent;
    double deadline = now_ms() + PATIENCE_MS;
    for (int i = 0; i < count; i++) {
        while (flows[i].highest_received <= sent) {
            if (now_ms() > deadline) errx(1, "nothing arrives on %s", flows[i].name);
            tick(flows, count);
        }
    }
}

static void stop(int signal) {
    is_stopping = signal;
}

static void run_flows(char **names, int count) {
    static struct flow flows[MOST_FLOWS];
    if (count > MOST_FLOWS) errx(2, "there can be at most %d flows", MOST_FLOWS);
    for (int i = 0; i < count; i++) {
        bool is_tcp = !strncmp(names[i], "tcp,", 4);
        if (!is_tcp && strncmp(names[i], "udp,", 4)) errx(2, "%s starts with neither tcp nor udp", names[i]);
        flows[i] = (struct flow){.name = names[i], .sockets = connect_pair(names[i] + 4, is_tcp ? SOCK_STREAM : SOCK_DGRAM)};
    }
    signal(SIGTERM, stop);
    await_all(flows, count);
    for (int i = 0; i < count; i++) flows[i].tally = (struct tally){0};
    fputs("ready\n", stderr);

    while (!is_stopping) tick(flows, count);
    await_all(flows, count);
    for (int i = 0; i < count; i++) {
        struct tally *tally = &flows[i].tally;
        printf("{\"name\": \"%s\", \"received\": %lu, \"lost\": %lu, \"repeated\": %lu, \"longest_gap_ms\": %.0f}\n",
               flows[i].name, tally->received, tally->lost, tally->repeated, tally->longest_gap_ms);
    }
}

int main(int count, char **words) {
    if (count > 3 && !strcmp(words[1], "copy")) {
        for (int i = 3; i < count; i++) copy(words[i], strtoul(words[2], NULL, 10));
    } else if (count > 3 && !strcmp(words[1], "flows")) {
        interval_ms = atof(words[2]);
        run_flows(words + 3, count - 3);
    } else {
        errx(2, "usage: traffic copy BYTES FROM,TO,ADDRESS... | traffic flows MS PROTOCOL,FROM,TO,ADDRESS...");
    }
    return 0;
}
