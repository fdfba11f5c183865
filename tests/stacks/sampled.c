// For ctypes: native code to be sampled, with the names that C++ would give it.
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

int relay(int (*function)(void)) __asm__("_ZN4demo5relayEPFivE");
int spin(int milliseconds) __asm__("_ZN4demo4spinEi");
void *spin_before(void (*function)(void)) __asm__("_ZN4demo11spin_beforeEPFvvE");
int read_zeros(int milliseconds) __asm__("_ZN4demo10read_zerosEi");
int spin_in_handler(int milliseconds) __asm__("_ZN4demo15spin_in_handlerEi");
int spin_hidden(const uintptr_t *addresses) __asm__("_ZN4demo11spin_hiddenEPKm");

static int handler_time;

static long cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int relay(int (*function)(void))
{
    return function() + 1;
}

/** Mostly in the vdso. */
int spin(int milliseconds)
{
    for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
        for (int i = 0; i < 2000; i++)
            clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
    return 0;
}

/** A thread that is sampled before it has Python frames. */
void *spin_before(void (*function)(void))
{
    spin(6);
    function();
    return NULL;
}

int read_zeros(int milliseconds)
{
    static char room[1 << 20];
    int zeros = open("/dev/zero", O_RDONLY);
    for (long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
        if (read(zeros, room, sizeof(room)) < 0)
            break;
    return close(zeros);
}

static void on_signal(int number)
{
    handler_time = spin(handler_time) + number;
}

int spin_in_handler(int milliseconds)
{
    handler_time = milliseconds;
    signal(SIGUSR1, on_signal);
    return raise(SIGUSR1) + 1;
}

/** Hides the pages of three addresses, as NUMA balancing does. Says "done", and never returns. */
int spin_hidden(const uintptr_t *addresses)
{
    uintptr_t places[] = {addresses[0], addresses[1], addresses[2]};
    for (int i = 0; i < 3; i++)
        if (mprotect((void *)(places[i] - places[i] % getpagesize()), 1, PROT_NONE) != 0)
            _exit(1);
    spin(60);
    _exit(write(STDOUT_FILENO, "done\n", 5) + pause());
}
