#include "base/bytes.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/vector.h"

uint8_t *buffer_room(struct buffer *buffer, size_t size)
{
    size_t wanted = buffer->size + MAX(size, 1);
    if (wanted > buffer->capacity && !vector_grow(&buffer->data, &buffer->capacity, wanted, 1))
        buffer->failed = true;
    return buffer->failed ? NULL : buffer->data + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    uint8_t *room = buffer_room(buffer, size);
    if (!room || !size)
        return;
    memcpy(room, data, size);
    buffer->size += size;
}

void buffer_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t *room = buffer_room(buffer, VARINT_MAX_SIZE);
    if (room)
        buffer->size += varint_put(room, value) - room;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        buffer->failed = true;
        return;
    }
    buffer_append(buffer, text, length);
    free(text);
}

const char *buffer_string(struct buffer *buffer)
{
    char *end = (char *)buffer_room(buffer, 1);
    if (!end)
        return "";
    *end = '\0';
    return (const char *)buffer->data;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

struct scanner scan_bytes(struct scanner *scanner, uint64_t size)
{
    scanner->failed |= size > scanner->left;
    if (scanner->failed || !size)
        return (struct scanner){.failed = scanner->failed};
    struct scanner part = {.next = scanner->next, .left = size};
    scanner->next += size;
    scanner->left -= size;
    return part;
}

const char *scan_text(struct scanner *scanner)
{
    size_t length = scanner->left ? strnlen((const char *)scanner->next, scanner->left) : 0;
    struct scanner text = scan_bytes(scanner, length + 1);
    return text.failed ? "" : (const char *)text.next;
}
