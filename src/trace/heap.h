// What writers and readers of heap events share. Stored in files.
#pragma once

/** An argument of a block that was sampled: how many it stands for. The value has their bytes. */
#define HEAP_STANDS_FOR "stands_for"
