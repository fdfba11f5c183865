#include "console/store/check.h"

struct error *stores_check(struct console *console, struct db *db)
{
    (void)db;
    return blobs_put(console->blobs, "console/checked", "", 0);
}
