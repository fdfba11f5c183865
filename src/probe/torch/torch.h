#pragma once

#include "probe/probe.h"

/** The `torch` source, and the steps that the Python hooks miss. */
extern const struct probe_hooks torch_hooks;
