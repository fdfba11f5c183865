#include "base/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/words.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_"

bool address_parse(const char *text, struct address *out)
{
    bool has_brackets = *text == '[';
    const char *host = text + has_brackets;
    size_t size = strspn(host, has_brackets ? DIGITS "abcdefABCDEF:." : NAME_CHARACTERS);
    if (size >= sizeof(out->host) || (has_brackets && host[size] != ']'))
        return false;
    snprintf(out->host, sizeof(out->host), "%.*s", (int)size, host);
    const char *rest = host + size + has_brackets;
    out->port = -1;
    if (!*rest)
        return true;
    size_t digits = strspn(rest + 1, DIGITS);
    if (*rest != ':' || !digits || digits > 5 || rest[1 + digits])
        return false;
    out->port = strtol(rest + 1, NULL, 10);
    return out->port <= UINT16_MAX;
}

bool origin_is_own(const char *origin, const char *scheme, const char *host)
{
    return host && starts_with(origin, scheme) && strcasecmp(origin + strlen(scheme), host) == 0;
}

struct error *address_parse_option(const char *option, const char *text, struct address *address)
{
    char with_colon[16];
    bool is_port = *text && !text[strspn(text, "0123456789")];
    snprintf(with_colon, sizeof(with_colon), ":%s", text);
    if (!*text || !address_parse(is_port ? with_colon : text, address))
        return error_new(ERROR_USAGE,
                         "%s takes HOST:PORT with a port up to 65535, such as "
                         "127.0.0.1:8080 or [::1]:8080, not '%s'",
                         option, text);
    if (!*address->host)
        snprintf(address->host, sizeof(address->host), LOOPBACK);
    address->port = MAX(address->port, 0);
    return NULL;
}

bool host_is_numeric(const char *host)
{
    struct in6_addr address;
    return inet_pton(strchr(host, ':') ? AF_INET6 : AF_INET, host, &address) == 1;
}

bool host_is_loopback(const char *host)
{
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
           (host_is_numeric(host) && strncmp(host, "127.", 4) == 0);
}

static struct error *cannot_listen(const char *option, int os_errno, const struct address *address)
{
    if (os_errno == EADDRINUSE)
        return error_new(ERROR_BUSY,
                         "port %d is in use; choose another with %s, or 0 for a free one",
                         address->port, option);
    if (os_errno == EACCES)
        return error_new(ERROR_PERMISSION, "port %d needs root; choose one from 1024 with %s",
                         address->port, option);
    if (os_errno == EADDRNOTAVAIL)
        return error_new(ERROR_FAILED, "'%s' is not this machine; give %s one of its addresses",
                         address->host, option);
    return error_os(os_errno, "cannot listen on '%s'", address->host);
}

DEFINE_SCOPED(addrinfo, freeaddrinfo)

struct error *address_listen(const char *option, const struct address *wanted, int *fd,
                             struct address *bound)
{
    char port[8];
    snprintf(port, sizeof(port), "%d", wanted->port);
    struct addrinfo *list, hints = {.ai_socktype = SOCK_STREAM};
    int failure = getaddrinfo(wanted->host, port, &hints, &list);
    if (failure)
        return error_new(ERROR_FAILED, "cannot find '%s': %s; give %s this machine's address",
                         wanted->host, gai_strerror(failure), option);
    SCOPED(addrinfo) struct addrinfo *found = list;
    // Containers often list ::1 first for localhost, and have no IPv6.
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;

    SCOPED(fd)
    int listener = socket(chosen->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_storage got;
    socklen_t size = sizeof(got);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) ||
        bind(listener, chosen->ai_addr, chosen->ai_addrlen) || listen(listener, SOMAXCONN) ||
        getsockname(listener, (struct sockaddr *)&got, &size))
        return cannot_listen(option, errno, wanted);
    getnameinfo((struct sockaddr *)&got, size, bound->host, sizeof(bound->host), port, sizeof(port),
                NI_NUMERICHOST | NI_NUMERICSERV);
    bound->port = strtol(port, NULL, 10);
    *fd = take_fd(&listener);
    return NULL;
}

const char *address_url(const char *scheme, const char *name, const struct address *bound,
                        char out[ADDRESS_URL_SIZE])
{
    char machine[sizeof(bound->host)] = "";
    if (strcmp(bound->host, "0.0.0.0") == 0 || strcmp(bound->host, "::") == 0) {
        gethostname(machine, sizeof(machine) - 1);
        name = machine;
    }
    snprintf(out, ADDRESS_URL_SIZE, strchr(name, ':') ? "%s://[%s]:%d" : "%s://%s:%d", scheme, name,
             bound->port);
    return out;
}

struct ucred socket_peer(int socket)
{
    struct ucred peer = {.uid = -1};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    return peer;
}
