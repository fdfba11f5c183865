#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "console/reports/reading.h"
#include "unit.h"

/** The number of the first thing that is not as it should be. */
static int try_confined(void)
{
    if (mkdir("record", 0700) != 0 || creat("beside", 0600) < 0 || chdir("record") != 0)
        return 1;
    reader_confine();
    bool holds[] = {
        creat("own", 0600) >= 0 && open("own", O_RDONLY) >= 0 && unlink("own") == 0,
        open("../beside", O_RDONLY) < 0 && errno == EACCES,
        unlink("../beside") < 0 && errno == EACCES,
        symlink("../beside", "link") < 0 && errno == EACCES,
        socket(AF_INET, SOCK_STREAM, 0) < 0 && errno == EPERM,
        kill(getpid(), 0) < 0 && errno == EPERM,
    };
    for (size_t i = 0; i < COUNT_OF(holds); i++)
        if (!holds[i])
            return 2 + (int)i;
    return 0;
}

static void a_reader_has_its_folder_and_nothing_else(void **state)
{
    (void)state;
    if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) < 1)
        skip();
    char folder[] = "/tmp/gputap-confine-XXXXXX";
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    pid_t child = fork();
    if (!child)
        syscall(SYS_exit_group, try_confined()); // past the sanitizer, which wants /proc
    int status = -1;
    waitpid(child, &status, 0);
    unlink("beside");
    rmdir("record");
    rmdir(folder);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_reader_has_its_folder_and_nothing_else)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
