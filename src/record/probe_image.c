#include "record/probe_image.h"

#include "base/embed.h"

EMBED_FILE(embedded_probe, PROBE_PATH);

const void *probe_image(size_t *size)
{
    *size = (size_t)embedded_probe_end - (size_t)embedded_probe;
    return embedded_probe;
}
