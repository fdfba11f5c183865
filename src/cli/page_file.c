#include "cli/page_file.h"

#include <errno.h>

#include "base/file.h"
#include "base/new_file.h"
#include "cli/cli.h"
#include "server/saved_page.h"

#define USUAL_PAGE_SIZE 20000000

struct error *page_file_save(struct viewing *viewing, const char *path, bool force, size_t max_size)
{
    struct error *error;
    SCOPED(new_file) struct new_file file = {0};
    if ((error = new_file_open(path, force, &file)))
        return error;
    SCOPED(fd) int output = file.fd;
    SCOPED(saved_page) struct saved_page page = {0};
    if ((error = saved_page_make(viewing, max_size ?: USUAL_PAGE_SIZE, &page)))
        return error;
    if (!file_write(output, page.html.data, page.html.size) || close(take_fd(&output)) != 0)
        return error_os(errno, "cannot write '%s'", path);
    if ((error = new_file_commit(&file)))
        return error;
    cli_say("gputap: wrote %s (%.2f MB). %s", path, page.html.size / 1e6,
            buffer_string(&page.detail));
    return NULL;
}
