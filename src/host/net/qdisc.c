#include "host/net/qdisc.h"

#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/words.h"
#include "host/net/beside.h"

#define REPLY_SIZE 32768 // the most that the kernel puts in one

static void parse_qdisc(const uint8_t *body, size_t size, shaper_list *out)
{
    if (size < sizeof(struct tcmsg))
        return;
    const struct tcmsg *head = (const void *)body;
    struct shaper shaper = {.interface = head->tcm_ifindex, .handle = head->tcm_handle};
    struct tc_stats totals = {0};
    for (size_t at = sizeof(*head); at + sizeof(struct rtattr) <= size;) {
        const struct rtattr *attribute = (const void *)(body + at);
        if (attribute->rta_len < sizeof(*attribute) || attribute->rta_len > size - at)
            return;
        size_t length = attribute->rta_len - sizeof(*attribute);
        if (attribute->rta_type == TCA_KIND)
            memcpy(shaper.kind, attribute + 1, MIN(length, sizeof(shaper.kind) - 1));
        else if (attribute->rta_type == TCA_STATS)
            memcpy(&totals, attribute + 1, MIN(length, sizeof(totals)));
        at += RTA_ALIGN(attribute->rta_len);
    }
    shaper.sent_bytes = totals.bytes;
    shaper.drops = totals.drops;
    shaper.overlimits = totals.overlimits;
    if (is_listed(shaper.kind, strlen(shaper.kind), "tbf htb hfsc cake netem"))
        (void)vector_push(out, shaper);
}

bool shapers_parse(const void *reply, size_t size, shaper_list *out)
{
    for (size_t at = 0; at + sizeof(struct nlmsghdr) <= size;) {
        const struct nlmsghdr *message = (const void *)((const uint8_t *)reply + at);
        if (message->nlmsg_len < sizeof(*message) || message->nlmsg_len > size - at ||
            message->nlmsg_type != RTM_NEWQDISC)
            return false;
        parse_qdisc((const void *)(message + 1), message->nlmsg_len - sizeof(*message), out);
        at += NLMSG_ALIGN(message->nlmsg_len);
    }
    return true;
}

bool shapers_read(pid_t pid, shaper_list *out)
{
    SCOPED(fd) int fd = socket_beside(pid, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
    const struct {
        struct nlmsghdr head;
        struct tcmsg body;
    } request = {.head = {.nlmsg_len = sizeof(request),
                          .nlmsg_type = RTM_GETQDISC,
                          .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP}};
    if (fd < 0 || send(fd, &request, sizeof(request), 0) < 0)
        return false;
    // The kernel writes each part of a dump while the one before is read, so there is no waiting.
    uint32_t reply[REPLY_SIZE / sizeof(uint32_t)];
    ssize_t size;
    while ((size = recv(fd, reply, sizeof(reply), MSG_DONTWAIT)) > 0 &&
           shapers_parse(reply, size, out))
        continue;
    return size > 0;
}
