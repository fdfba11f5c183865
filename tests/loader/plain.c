// A program that needs next to nothing of its C library. It echoes its input.
#include <unistd.h>

int main(void)
{
    char line[64] = "ready\n";
    ssize_t size = sizeof("ready");
    while (size > 0 && write(STDOUT_FILENO, line, size) == size)
        size = read(STDIN_FILENO, line, sizeof(line));
    return size != 0;
}
