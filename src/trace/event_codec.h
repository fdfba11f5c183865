// Events to the columns of a chunk, and back.
#pragma once

#include "trace/chunk.h"
#include "trace/model.h"

/** Working memory, kept between chunks. A zeroed codec is ready. */
struct event_codec {
    struct buffer columns[EVENT_COLUMN_COUNT];
    struct buffer scratch;
};

/**
 * Begins a chunk and adds the events, which share a track, keep to TIME_LIMIT and come in the order
 * in which they were added. False when out of memory.
 */
MUST_USE bool events_encode(struct event_codec *codec, const struct event *events, uint32_t count,
                            struct chunk_builder *chunk);

/** Fills chunk->header.count events, in reading order. Their ids are not checked. */
struct error *events_decode(struct event_codec *codec, struct chunk_reader *chunk,
                            struct event *events);

void event_codec_free(struct event_codec *codec);
