#pragma once

#include "probe/probe.h"

extern const struct probe_hooks heap_hooks;
