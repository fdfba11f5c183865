#pragma once

#include "base/bytes.h"
#include "watch/gpu_gauges.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/** Appends the metrics in Prometheus's text format. docs/reference/watch.md lists them. */
void prometheus_write(struct gauge_board *board, struct buffer *out);
