// The input stands for a process's stat file, and for each of its files dev, tcp and snmp.
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "diagnose/gpu/process_text.h"
#include "diagnose/net_text.h"
#include "phrases.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const phrases[] = {
    " 0: ",
    "0100007F:1F90 ",
    "00000000000000000000000001000000:6D60 ",
    "0100007F:1F90 01 00000000:00000000 00:00000000 00000003 0 2 4711",
    " 1: 0100007F:1F90 ",
    "eth0: ",
    "1 2 3 4 5 6 ",
    "\nTcp: ",
    "OutSegs ",
    "7 (a) S ",
    "99999999999999999999 "};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(buffer) struct buffer spelled = {0};
    SCOPED(memory) char *text = strdup(SPELL_OUT(&spelled, data, size, phrases));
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
