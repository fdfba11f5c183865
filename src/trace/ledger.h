// A writer without a file, for a capture that is saved in several. It remembers what is defined, so
// that ids last however many files there are; a relay copies events into one file, with only the
// definitions that they need.
#pragma once

#include "trace/writer.h"

struct ledger;

struct error *ledger_open(struct ledger **out);

/** Accepts NULL. */
void ledger_close(struct ledger *ledger);

/** Its events must be diverted. It knows one host. */
struct trace_writer *ledger_writer(struct ledger *ledger);

struct track_owner {
    uint32_t process;
    bool is_of_host;
};

/** False if the track is unknown or forgotten. */
bool ledger_find_owner(const struct ledger *ledger, uint32_t track, struct track_owner *owner);

/** Also its tracks, devices and sources. */
void ledger_forget_process(struct ledger *ledger, uint32_t process);

/** Ends the life of all that trace_writer_fleeting_args gave. */
void ledger_forget_fleeting(struct ledger *ledger);

struct relay;

/** `file` must be fresh. NULL when out of memory. */
struct relay *relay_open(struct ledger *ledger, struct trace_writer *file);

/** Accepts NULL. */
void relay_close(struct relay *relay);

void relay_add_process(struct relay *relay, uint32_t process);
bool relay_has_process(const struct relay *relay, uint32_t process);

/** Takes an event with the ledger's ids. */
void relay_event(struct relay *relay, struct event event);

/** Makes this file the one that counts the drops and losses that no file counts yet. */
void relay_claim_drops(struct relay *relay);

/** Passes on what has changed of the file's processes and tracks, and the latest anchor. */
void relay_update(struct relay *relay);
