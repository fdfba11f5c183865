// What a reader is to open: the order of reader.h, whose files are also stored files.
#pragma once

#include "console/reports/stored_file.h"

/** For the record as it is now. The caller owns *order. */
struct error *order_make(struct db *db, const char *id, json_t **order);

/** Of all its files. */
uint64_t order_bytes(const json_t *order);

struct error *order_fetch(const json_t *order, const struct workspace *workspace,
                          struct tending tending);
