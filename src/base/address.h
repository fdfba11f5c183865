// HOST:PORT, as in --listen and in a Host header.
#pragma once

#include <netdb.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "base/error.h"

#define LOOPBACK "127.0.0.1"

struct address {
    char host[256]; // without an IPv6 address's brackets; may be empty
    int port;       // -1 if there is none
};

bool address_parse(const char *text, struct address *out);

/** An address to listen at. Without a host it is LOOPBACK, and without a port any free one. */
struct error *address_parse_option(const char *option, const char *text, struct address *address);

bool host_is_numeric(const char *host);
bool host_is_loopback(const char *host);

/** Whether an Origin header names `scheme`, such as "http://", and the Host header, if any. */
bool origin_is_own(const char *origin, const char *scheme, const char *host);

/** A socket that listens at `wanted`, and the numeric address that it got. */
struct error *address_listen(const char *option, const struct address *wanted, int *fd,
                             struct address *bound);

#define ADDRESS_URL_SIZE 280

/** SCHEME://NAME:PORT of a listener. One that is bound to all addresses gets this machine's name.
 */
const char *address_url(const char *scheme, const char *name, const struct address *bound,
                        char out[ADDRESS_URL_SIZE]);

/** Who is at the other end of a Unix socket. The user is -1 if that is unknown. */
struct ucred socket_peer(int socket);
