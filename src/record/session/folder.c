#include "record/session/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/proc.h"
#include "base/variable.h"

#define ELSEWHERE "; set GPUTAP_TMPDIR to a folder that you can write to"
#define LOCK_PATIENCE (10 * SECOND)

struct error *session_name_check(const char *name)
{
    size_t length = strlen(name);
    if (length > LONGEST_SESSION_NAME)
        return error_new(ERROR_USAGE, "a session's name has at most %d bytes, not %zu; shorten it",
                         LONGEST_SESSION_NAME, length);
    bool is_plain = length && !strchr(".-", *name);
    for (const unsigned char *next = (const unsigned char *)name; *next; next++)
        is_plain &= *next >= ' ' && *next != 0x7f && *next != '/';
    if (is_plain)
        return NULL;
    return error_new(ERROR_USAGE,
                     "'%s' cannot name a session; start with a letter or digit, and leave out "
                     "slashes and control characters",
                     name);
}

static int open_if_private(int parent, const char *name)
{
    SCOPED(fd) int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    bool is_private = folder >= 0 && fstat(folder, &status) == 0 && status.st_uid == geteuid() &&
                      (status.st_mode & ACCESSPERMS) == S_IRWXU;
    return is_private ? take_fd(&folder) : -1;
}

static int find_private(int parent, const char *stem)
{
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof(pattern), "/proc/self/fd/%d/%s-*", parent, stem);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    int folder = -1;
    for (size_t i = 0; folder < 0 && i < found.gl_pathc; i++)
        folder = open_if_private(AT_FDCWD, found.gl_pathv[i]);
    globfree(&found);
    return folder;
}

struct error *session_folder_open(bool creates, int *folder)
{
    // Not TMPDIR or XDG_RUNTIME_DIR, which differ between a batch job and a login to its node.
    const char *place = variable_value("GPUTAP_TMPDIR") ?: "/tmp";
    SCOPED(fd) int parent = open(place, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0)
        return error_new(ERROR_OS, "cannot keep sessions in '%s' (%s)" ELSEWHERE, place,
                         strerror(errno));
    // Where nodes share the place, each would take the others' sockets for dead ones.
    SCOPED(memory) char *boot = proc_read(NULL, "/proc/sys/kernel/random/boot_id");
    char stem[64], name[96];
    snprintf(stem, sizeof(stem), "gputap-%u-%.8s", geteuid(), boot ? boot : "0");
    *folder = find_private(parent, stem);
    // Another user may have taken any name that can be foreseen, so we go on to the next.
    for (unsigned number = 0; *folder < 0 && (creates || !number); number++) {
        snprintf(name, sizeof(name), "%s-%u", stem, number);
        bool made = creates && mkdirat(parent, name, S_IRWXU) == 0;
        if (creates && !made && errno != EEXIST)
            return error_new(ERROR_OS, "cannot keep sessions in '%s' (%s)" ELSEWHERE, place,
                             strerror(errno));
        *folder = open_if_private(parent, name);
        if (made && *folder < 0) {
            unlinkat(parent, name, AT_REMOVEDIR);
            return error_new(ERROR_OS, "a folder made in '%s' is not yours alone" ELSEWHERE, place);
        }
    }
    return NULL;
}

static int is_session(const struct dirent *entry)
{
    SCOPED(error) struct error *error = session_name_check(entry->d_name);
    return !error;
}

struct error *session_folder_list(int folder, session_name_list *names)
{
    SCOPED(memory) struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, is_session, versionsort);
    if (count < 0)
        return error_os(errno, "cannot list the sessions");
    bool kept = true;
    for (int i = 0; i < count; i++) {
        struct session_name name;
        snprintf(name.text, sizeof(name.text), "%s", entries[i]->d_name);
        kept &= vector_push(names, name);
        free(entries[i]);
    }
    return kept ? NULL : error_no_memory();
}

// Through the descriptor, the address is short and means the folder that was checked.
static struct sockaddr_un address_of(int folder, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", folder, name);
    return address;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static int try_connect(int folder, const char *name)
{
    struct sockaddr_un address = address_of(folder, name);
    SCOPED(fd) int connection = new_socket();
    if (connection < 0 || connect(connection, (struct sockaddr *)&address, sizeof(address)) != 0)
        return -errno;
    return take_fd(&connection);
}

// Between bind and listen a socket looks dead, so making and removing them take turns.
static int lock_names(int folder)
{
    SCOPED(fd) int lock = openat(folder, ".lock", O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    int64_t deadline = clock_now() + LOCK_PATIENCE;
    while (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           clock_now() < deadline)
        clock_sleep(MILLISECOND);
    return take_fd(&lock);
}

static void remove_if_dead(int folder, const char *name)
{
    SCOPED(fd) int connection = try_connect(folder, name);
    if (connection == -ECONNREFUSED)
        unlinkat(folder, name, 0);
}

struct error *session_folder_claim(int folder, const char *name, int *listener)
{
    SCOPED(fd) int lock = lock_names(folder);
    remove_if_dead(folder, name);
    struct sockaddr_un address = address_of(folder, name);
    SCOPED(fd) int socket = new_socket();
    if (socket >= 0 && bind(socket, (struct sockaddr *)&address, sizeof(address)) == 0 &&
        listen(socket, SOMAXCONN) == 0) {
        flock(folder, LOCK_SH | LOCK_NB); // keeps systemd-tmpfiles away from a job of many days
        *listener = take_fd(&socket);
        return NULL;
    }
    if (errno != EADDRINUSE)
        return error_new(ERROR_OS, "cannot make the session's socket (%s)" ELSEWHERE,
                         strerror(errno));
    return error_new(ERROR_BUSY,
                     "you already have a session named '%s' on this host; choose another name, or "
                     "end that one with 'gputap shutdown'",
                     name);
}

void session_folder_release(int folder, const char *name)
{
    unlinkat(folder, name, 0);
}

struct error *session_folder_connect(int folder, const char *name, int *connection)
{
    SCOPED(fd) int socket = try_connect(folder, name);
    if (socket == -ECONNREFUSED) {
        SCOPED(fd) int lock = lock_names(folder);
        remove_if_dead(folder, name);
        socket = try_connect(folder, name);
    }
    if (socket == -ENOENT)
        return error_new(ERROR_NOT_FOUND, "session '%s' has ended; see 'gputap sessions list'",
                         name);
    if (socket < 0)
        return error_os(-socket, "cannot reach session '%s'", name);
    if (session_peer(socket) < 0)
        return error_new(ERROR_PERMISSION,
                         "session '%s' is run by another user; run gputap as that user", name);
    *connection = take_fd(&socket);
    return NULL;
}

pid_t session_peer(int connection)
{
    struct ucred peer = socket_peer(connection);
    return peer.uid == geteuid() ? peer.pid : -1;
}
