#include <fnmatch.h>

#include "analysis/sql/sql.h"
#include "export/export.h"

struct error *export_sqlite(const struct trace *trace, struct export_request request)
{
    close(request.fd);
    if (!request.file || fnmatch("*.gz", request.path, 0) == 0)
        return error_new(ERROR_USAGE,
                         "a database cannot be piped or gzipped; give -o a plain file");
    return sql_save(trace, request.rank, request.file, request.path);
}
