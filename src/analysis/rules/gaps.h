// A short gap between kernels is the cost of launching; a long one is the host doing something
// else.
#pragma once

#define LONG_GAP 1000000 // ns
