// The constants of the .tap format, as in docs/internals/format.md. Numbers here never change.
#pragma once

#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are stored as they lie");

#define TAP_MAGIC "\x89TAP\r\n\x1a\n"
#define TAP_VERSION 1

struct file_header {
    char magic[8];
    uint64_t version;
};

enum chunk_type {
    CHUNK_DICTIONARY = 1,
    CHUNK_METADATA = 2,
    CHUNK_EVENTS = 3,
    CHUNK_END = 4,
    CHUNK_DERIVED = 5,
};

struct chunk_header {
    uint64_t checksum; // of the rest of the header, and the body
    uint32_t type;
    uint32_t size; // of the body
    uint32_t track, count;
    uint64_t kinds;
    int64_t start, end;
};

_Static_assert(sizeof(struct chunk_header) == 48, "no padding");

enum {
    MAX_CHUNK_SIZE = 32 << 20,
    MAX_COLUMN_SIZE = 16 << 20,
    MAX_CHUNK_EVENTS = 1 << 16,
    MAX_EXPANSION = 256, // keeps a small file from asking for much memory
};

enum records_column {
    COLUMN_RECORDS,
};

enum end_column {
    COLUMN_INDEX,
    COLUMN_END_OFFSET,
};

enum derived_column {
    COLUMN_BLOB_NAME,
    COLUMN_BLOB,
};

enum event_column {
    COLUMN_CLOSED,
    COLUMN_START_LOW,
    COLUMN_START_HIGH,
    COLUMN_END_LOW,
    COLUMN_END_HIGH,
    COLUMN_KIND,
    COLUMN_FLAGS,
    COLUMN_SYMBOL,
    COLUMN_SITE,
    COLUMN_STACK,
    COLUMN_ARGS,
    COLUMN_VALUE,
    COLUMN_LINK,
    EVENT_COLUMN_COUNT,
};

enum dictionary_tag {
    RECORD_TEXT = 1,
    RECORD_SYMBOL = 2,
    RECORD_FRAME = 3,
    RECORD_ARGS = 4,
};

enum metadata_tag {
    RECORD_HOST = 1,
    RECORD_ANCHOR = 2,
    RECORD_PROCESS = 3,
    RECORD_DEVICE = 4,
    RECORD_TRACK = 5,
    RECORD_SOURCE = 6,
    RECORD_WINDOW = 7,
    RECORD_LOST = 8,
    RECORD_REPAIR = 9,
    RECORD_CATEGORY = 10,
    RECORD_WALL_LEAD = 11,
};
