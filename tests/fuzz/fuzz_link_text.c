// The input stands for a process's stat file, and for each of its files dev, tcp and snmp.
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "diagnose/gpu/process_text.h"
#include "diagnose/net_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(memory) char *text = memcpy(calloc(1, size + 1), data, size);
    struct process_use use = process_use_parse(text);
    if (use.cpu_ticks < 0 || use.resident_pages < 0 || net_tcp_counter(text, "OutSegs") < -1)
        abort();
    struct interface_counts counts;
    if (net_parse_interface(text, &counts) &&
        (!strstr(text, counts.name) || counts.errors < 0 || counts.drops < 0))
        abort();
    struct connection connection;
    if (net_parse_connection(text, &connection) && !strchr(text, ':'))
        abort();
    return 0;
}
