// How often clients may ask this replica. Any thread may call these.
#pragma once

#include <stdbool.h>
#include <stddef.h>

void rates_set(size_t requests_per_second);

/** Counts it, if it is allowed. */
bool rates_allow_request(const char *token_id);

/**
 * Whether a secret may be looked up. One that was valid last time always may, so that a client with
 * a wrong token does not shut out those that share its address.
 */
bool rates_allow_attempt(const char *hash, const char *address);

void rates_note_attempt(const char *hash, const char *address, bool was_valid);
