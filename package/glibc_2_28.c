// What gputap and its libraries call of later glibcs, for a program that is linked with 2.28.
#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SECOND 1000000000L

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
pid_t gettid(void)
{
    return syscall(SYS_gettid);
}

void closefrom(int first)
{
    DIR *open_files = opendir("/proc/self/fd");
    if (!open_files)
        abort(); // as glibc does: the caller counts on their being closed
    for (const struct dirent *entry; (entry = readdir(open_files));) {
        long fd = strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && fd >= first && fd != dirfd(open_files))
            close(fd);
    }
    closedir(open_files);
}

const char *sigabbrev_np(int number)
{
#define NAME(name) [SIG##name] = #name
    static const char *const names[NSIG] = {
        NAME(HUP),   NAME(INT),  NAME(QUIT), NAME(ILL),  NAME(TRAP),   NAME(ABRT),   NAME(BUS),
        NAME(FPE),   NAME(KILL), NAME(USR1), NAME(SEGV), NAME(USR2),   NAME(PIPE),   NAME(ALRM),
        NAME(TERM),  NAME(CHLD), NAME(CONT), NAME(STOP), NAME(TSTP),   NAME(STKFLT), NAME(TTIN),
        NAME(TTOU),  NAME(URG),  NAME(XCPU), NAME(XFSZ), NAME(VTALRM), NAME(PROF),   NAME(POLL),
        NAME(WINCH), NAME(PWR),  NAME(SYS),
    };
    return number >= 0 && number < NSIG ? names[number] : NULL;
}

/** For a condition on the default clock. Setting the date meanwhile moves the deadline. */
int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *deadline)
{
    struct timespec now, date;
    if (clock_gettime(clock, &now) != 0 || clock_gettime(CLOCK_REALTIME, &date) != 0)
        return errno;
    int64_t end = (date.tv_sec + deadline->tv_sec - now.tv_sec) * SECOND + date.tv_nsec +
                  deadline->tv_nsec - now.tv_nsec;
    return pthread_cond_timedwait(condition, mutex, &(struct timespec){end / SECOND, end % SECOND});
}

void arc4random_buf(void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(getrandom((char *)buffer + done, size - done, 0));
        if (got < 0)
            abort(); // as glibc does: there is no way to report it
        done += got;
    }
}

uint32_t arc4random(void)
{
    uint32_t value;
    arc4random_buf(&value, sizeof(value));
    return value;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
