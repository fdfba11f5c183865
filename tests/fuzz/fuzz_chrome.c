// The input is read as a file, and then as edits to a valid one, which reach further.

#include "../unit/sample_trace.h"
#include "base/bytes.h"
#include "base/embed.h"
#include "import/import.h"
#include "trace/cursor.h"
#include "trace/format.h"

EMBED_FILE(sample, "fixtures/kineto.json");

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/** Whatever the bytes, they are refused as no trace or give a trace that can be read. */
static void read_file(const void *bytes, size_t size)
{
    SCOPED(scratch_file) struct scratch_file file = scratch_file_new(bytes, size);
    SCOPED(trace) struct trace *trace = NULL;
    SCOPED(error) struct error *error = import_open((const char *[]){file.path}, 1, &trace);
    if (error && size && *(const char *)bytes == '{' && !strstr(error->message, "is not a trace"))
        abort();
    for (uint32_t process = 0; !error && process < trace->processes.count; process++) {
        SCOPED(cursor)
        struct cursor *events = cursor_open(trace, select_process(trace, process, ALL_KINDS));
        while (cursor_next(events))
            continue;
        if (cursor_failure(events) || trace->lost)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const pieces[] = {
        "",
        "\"",
        "\\",
        "{",
        "}",
        "[",
        "]",
        ",",
        ":",
        "-",
        "NaN",
        "e999",
        "\\ud83d",
        "99999999999999999999",
        "\xff",
        ".",
        "null",
        "\"\"",
        "\"ph\":\"E\",",
        "\"ts\":0,",
        "4000000000000000",
    };
    if (size % 4) {
        if (*data != (uint8_t)*TAP_MAGIC) // fuzz_tap has those, which may well have lost events
            read_file(data, size);
        return 0;
    }
    SCOPED(buffer) struct buffer text = {0};
    buffer_append(&text, sample, sample_end - sample);
    for (const uint8_t *edit = data; edit < data + MIN(size, 64); edit += 4) {
        size_t at = (edit[0] << 8 | edit[1]) % (text.size + 1);
        size_t removed = edit[2] == 0xff ? text.size - at : MIN(edit[2] % 20U, text.size - at);
        const char *piece = pieces[edit[3] % COUNT_OF(pieces)];
        size_t added = strlen(piece);
        if (!buffer_room(&text, added))
            abort();
        memmove(text.data + at + added, text.data + at + removed, text.size - at - removed);
        memcpy(text.data + at, piece, added); // NOLINT(bugprone-not-null-terminated-result)
        text.size += added - removed;
    }
    read_file(text.data, text.size);
    return 0;
}
