// From bytes to lines, and from the journal's entries to lines.
#include "host/kernel_log/reader.h"

#include <ctype.h>
#include <jansson.h>

#include "base/words.h"

#define LONGEST_ENTRY (8 * LONGEST_LOG_LINE)
#define ESCAPE 0x1b
#define NO_BREAK_SPACE "\xc2\xa0"

static const struct log_line blank_entry = {.time.microseconds = -1};

/** For dmesg -t and journalctl -o cat, whose lines have nothing before the message. */
static bool sounds_like_the_kernel(const char *message)
{
    return STARTS_WITH(message, "NVRM: ", "Linux version ", "ACPI: ", "pci 0000:", "audit: ty",
                       "mlx5_core ", "nvidia-nv");
}

static void add_line(struct log_reader *reader, const struct log_line *line)
{
    tally_add(&reader->tally, line);
    reader->hides_xid |= line->speaker != SPEAKER_PROGRAM && gpu_message_hides_xid(line->message);
    reader->is_kernel_log = reader->is_kernel_log || line->speaker == SPEAKER_KERNEL ||
                            reader->tally.series.count || sounds_like_the_kernel(line->message);
}

static void set_field(struct log_line *entry, const char *name, const char *value)
{
    if (strcmp(name, "_HOSTNAME") == 0)
        snprintf(entry->host, sizeof(entry->host), "%s", value);
    else if (strcmp(name, "__REALTIME_TIMESTAMP") == 0)
        entry->time = log_time_of_date(strtoll(value, NULL, 10));
    else if (strcmp(name, "_TRANSPORT") == 0)
        entry->speaker = strcmp(value, "kernel") == 0 ? SPEAKER_KERNEL : SPEAKER_PROGRAM;
}

/** False if the text is no entry of the journal. */
static bool add_json(struct log_reader *reader, const char *text)
{
    json_auto_t *object = json_loads(text, JSON_DISABLE_EOF_CHECK, NULL);
    json_t *message = json_object_get(object, "MESSAGE"), *value;
    if (!message)
        return false;
    struct log_line entry = blank_entry;
    const char *name;
    json_object_foreach (object, name, value)
        set_field(&entry, name, json_string_value(value) ?: "");
    char bytes[LONGEST_LOG_LINE]; // what is not printable is written as an array of numbers
    size_t size = MIN(json_array_size(message), sizeof(bytes) - 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)json_integer_value(json_array_get(message, i));
    bytes[size] = '\0';
    entry.message = json_string_value(message) ?: bytes;
    add_line(reader, &entry);
    return true;
}

static void end_entry(struct log_reader *reader)
{
    reader->entry.message = buffer_string(&reader->entry_text);
    reader->tally.failed |= reader->entry_text.failed;
    if (reader->entry_form == ENTRY_FIELDS ||
        (reader->entry_form == ENTRY_JSON && !add_json(reader, reader->entry.message)))
        add_line(reader, &reader->entry);
    reader->entry = blank_entry;
    reader->entry_text.size = 0;
    reader->entry_form = ENTRY_NONE;
}

static void extend_entry(struct log_reader *reader, const char *text)
{
    if (reader->entry_text.size < LONGEST_ENTRY)
        buffer_printf(&reader->entry_text, "%s%s", reader->entry_text.size ? " " : "", text);
}

/** A line of journalctl -o export. A message of several lines comes bare, after its size. */
static void add_field(struct log_reader *reader, char *text)
{
    size_t size = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
    if (text[size] != '=') {
        extend_entry(reader, text);
        return;
    }
    text[size] = '\0';
    if (strcmp(text, "MESSAGE") == 0)
        extend_entry(reader, text + size + 1);
    else
        set_field(&reader->entry, text, text + size + 1);
}

static void add_text(struct log_reader *reader, char *text)
{
    if (starts_with(text, "__CURSOR=") || strcmp(text, "{") == 0) {
        end_entry(reader);
        reader->entry_form = *text == '{' ? ENTRY_JSON : ENTRY_FIELDS;
    } else if (reader->entry_form == ENTRY_JSON && !isblank((unsigned char)*text) && *text != '}') {
        end_entry(reader);
    }
    reader->tally.position += reader->entry_form == ENTRY_NONE || !reader->entry_text.size;
    if (reader->entry_form == ENTRY_JSON) {
        extend_entry(reader, text);
    } else if (reader->entry_form == ENTRY_FIELDS) {
        add_field(reader, text);
    } else if (!reader->is_kernel_log || gpu_message_may_be_in(text) ||
               strstr(text, *text == '{' ? ":[" : "message repeated")) {
        if (*text == '{' && add_json(reader, text))
            return;
        struct log_line line = log_line_parse(text);
        add_line(reader, &line);
    }
}

/** Text that is copied from a web page or a chat has no-break spaces. */
static void make_spaces_plain(char *text)
{
    char *out = strstr(text, NO_BREAK_SPACE);
    if (!out)
        return;
    for (const char *in = out; *in; out++) {
        bool is_space = starts_with(in, NO_BREAK_SPACE);
        *out = is_space ? ' ' : *in;
        in += is_space ? strlen(NO_BREAK_SPACE) : 1;
    }
    *out = '\0';
}

static void end_line(struct log_reader *reader)
{
    reader->line[reader->line_size] = '\0';
    reader->line_size = 0;
    reader->in_colour_code = false;
    char *text = reader->line + strspn(reader->line, "\xef\xbb\xbf\xff\xfe"); // byte order marks
    make_spaces_plain(text);
    if (text[strspn(text, " \t")]) {
        reader->has_text = true;
        add_text(reader, text);
    }
}

// NULs are left out: a crash leaves runs of them in a log, and without them UTF-16 is ASCII.
void log_reader_feed(struct log_reader *reader, const void *data, size_t size)
{
    for (const char *byte = data, *end = byte + size; byte < end; byte++) {
        if (*byte == '\n' || *byte == '\r')
            end_line(reader);
        else if (*byte == ESCAPE || reader->in_colour_code)
            reader->in_colour_code = !isalpha((unsigned char)*byte);
        else if (*byte && reader->line_size < sizeof(reader->line) - 1)
            reader->line[reader->line_size++] = *byte;
    }
}

/** "79" may have been cut to "7". */
static bool ends_within_code(const char *text)
{
    const char *address = strstr(text, "Xid ("), *end = address ? strstr(address, "): ") : NULL;
    return address && (!end || !end[3 + strspn(end + 3, "0123456789")]);
}

void log_reader_finish(struct log_reader *reader)
{
    reader->line[reader->line_size] = '\0';
    if (ends_within_code(reader->line)) {
        reader->is_cut_short = true;
        reader->line_size = 0;
    }
    end_line(reader);
    end_entry(reader);
}

void scoped_log_reader(struct log_reader *reader)
{
    scoped_tally(&reader->tally);
    buffer_free(&reader->entry_text);
}
