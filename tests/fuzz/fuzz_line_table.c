// The input is a line table, which a job may fill with anything.
#include <stdlib.h>

#include "process/line_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint32_t extremes[] = {0, 2, 1000, INT32_MAX, UINT32_MAX};
    for (int minor = 9; minor <= 11; minor++)
        for (size_t line = 0; line < 5; line++)
            for (size_t offset = 0; offset < 5; offset++)
                line_table_find(minor, data, size, extremes[line], extremes[offset]);
    return 0;
}
