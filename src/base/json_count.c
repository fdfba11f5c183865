#include "base/json_count.h"

#include <stdbool.h>

size_t json_count_values(const char *text, size_t size)
{
    size_t count = 1;
    bool is_in_string = false;
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '"')
            is_in_string = !is_in_string;
        else if (is_in_string)
            i += text[i] == '\\';
        else
            count += text[i] == ',' || text[i] == '[' || text[i] == '{';
    }
    return count;
}
