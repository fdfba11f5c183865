
#include "analysis/sql/sql.h"
#include "base/words.h"
#include "export/export.h"

struct error *export_sqlite(const struct trace *trace, struct export_request request)
{
    close(request.fd);
    if (!request.file || ends_with(request.path, ".gz"))
        return error_new(ERROR_USAGE,
                         "a database cannot be piped or gzipped; give -o a plain file");
    return sql_save(trace, request.rank, request.file, request.path);
}
