// The hosts of --ssh.
#pragma once

#include "base/error.h"
#include "base/vector.h"

#define MOST_DESTINATIONS 256

struct destination {
    char text[528];            // as given
    char user[256], host[256]; // the user may be empty; an IPv6 address has no brackets
    int port;                  // 0 if none is given
};

typedef VECTOR(struct destination) destination_list;

/** [USER@]HOST[:PORT],... */
struct error *destinations_parse(const char *text, destination_list *out);
