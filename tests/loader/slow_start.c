// A library whose loading lasts until a signal comes.
#include <stdio.h>
#include <unistd.h>

__attribute__((constructor)) static void start_slowly(void)
{
    dprintf(STDOUT_FILENO, "ready\n");
    pause();
}
