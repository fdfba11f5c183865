// The steps from an empty database to today's schema.
#pragma once

#include "console/store/db.h"

/** The SQL of version 1, 2 and so on, then NULL. The build makes it; see cmake/schema.cmake. */
extern const char *const schema_versions[];

/** Applies those that the database lacks: all of them or none. */
struct error *db_migrate_to(struct db *db, const char *const *versions);
