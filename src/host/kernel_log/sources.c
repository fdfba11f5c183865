// Where a log's bytes come from: a file, or the running kernel.
#include <errno.h>
#include <fcntl.h>
#include <sys/klog.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <zlib.h>

#include "host/kernel_log/reader.h"

#define KMSG "/dev/kmsg"
#define KMSG_DEVICE makedev(1, 11)
#define MOST_RECORDS 2000000 // a flood may come faster than we read
#define READ_SIZE 65536
#define SYSLOG_READ_ALL 3 // which leaves the log as it is
#define SYSLOG_SIZE 10
#define MOST_SYSLOG_BYTES (32 << 20)
#define BANNER "Linux version "
#define JOURNAL_MAGIC "LPKSHHRH"

DEFINE_SCOPED(gzFile_s, gzclose)

static bool is_binary(const uint8_t *head, size_t size)
{
    size_t controls = 0;
    for (size_t i = 0; i < MIN(size, 256); i++)
        controls += head[i] && head[i] < ' ' && !strchr("\t\n\r\x1b", head[i]);
    return controls >= 4 || (size >= 8 && memcmp(head, JOURNAL_MAGIC, 8) == 0);
}

struct error *log_reader_read_file(struct log_reader *reader, const char *path)
{
    SCOPED(gzFile_s)
    gzFile file = strcmp(path, "-") == 0 ? gzdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "rb")
                                         : gzopen(path, "rbe");
    if (!file)
        return error_os(errno, "cannot open the kernel log '%s'", path);
    uint8_t bytes[READ_SIZE];
    int size = gzread(file, bytes, sizeof(bytes));
    if (size > 0 && is_binary(bytes, size))
        return error_new(ERROR_FORMAT,
                         "'%s' is not text, so no kernel log; unpack it, or give the output of "
                         "dmesg or of journalctl -k (with --file for a saved journal)",
                         path);
    for (; size > 0; size = gzread(file, bytes, sizeof(bytes)))
        log_reader_feed(reader, bytes, size);
    int problem;
    gzerror(file, &problem);
    if (problem == Z_ERRNO)
        return error_os(errno, "cannot read the kernel log '%s'", path);
    reader->is_cut_short = problem != Z_OK;
    log_reader_finish(reader);
    return NULL;
}

// Only a privileged pod is given the device, while this call takes CAP_SYSLOG alone.
static bool read_by_system_call(struct log_reader *reader)
{
    // Each line gains a prefix. What does not fit is left out at the beginning.
    int room = 2 * MIN(klogctl(SYSLOG_SIZE, NULL, 0), MOST_SYSLOG_BYTES / 2);
    SCOPED(memory) char *text = room > 0 ? malloc(room) : NULL;
    int size = text ? klogctl(SYSLOG_READ_ALL, text, room) : -1;
    if (size < 0)
        return false;
    reader->lacks_beginning = !memmem(text, MIN(size, READ_SIZE), BANNER, strlen(BANNER));
    log_reader_feed(reader, text, size);
    log_reader_finish(reader);
    return true;
}

struct error *log_reader_read_kernel(struct log_reader *reader)
{
    // Some containers link it to the console, whose input is not ours to take.
    struct stat status;
    if (stat(KMSG, &status) == 0 && !S_ISREG(status.st_mode) && status.st_rdev != KMSG_DEVICE)
        return error_new(ERROR_UNSUPPORTED, KMSG " is not the kernel's log here");
    SCOPED(fd) int fd = open(KMSG, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    int failure = errno;
    if (fd < 0)
        return read_by_system_call(reader) ? NULL : error_os(failure, "cannot open " KMSG);
    char record[LONGEST_LOG_LINE + 1];
    for (int count = 0; count < MOST_RECORDS; count++) {
        ssize_t size = read(fd, record, LONGEST_LOG_LINE);
        if (!size || (size < 0 && errno == EAGAIN))
            break;
        if (size < 0 && errno != EPIPE && errno != EINTR) // EPIPE: overwritten while we read
            return error_os(errno, "cannot read " KMSG);
        if (size < 0)
            continue;
        record[size] = '\0';
        if (!reader->has_text) // its second field numbers the records from 0
            reader->lacks_beginning = strncmp(record + strcspn(record, ","), ",0,", 3) != 0;
        log_reader_feed(reader, record, size);
    }
    log_reader_finish(reader);
    return NULL;
}
