#include "record/remote/inbox.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/file.h"
#include "record/nodes/node_pattern.h"
#include "trace/format.h"
#include "trace/wall_lead.h"

static struct error *out_of_turn(void)
{
    return error_new(ERROR_FORMAT, "it sent a trace out of turn; try again");
}

struct error *inbox_check(struct inbox *inbox)
{
    inbox->request.pattern = inbox->pattern;
    return inbox->pattern ? outputs_check(&inbox->request) : error_no_memory();
}

static struct error *begin_in_memory(struct inbox *inbox)
{
    inbox->memory_fd = memfd_create("evidence", MFD_CLOEXEC);
    snprintf(inbox->memory_path, sizeof(inbox->memory_path), "/proc/self/fd/%d", inbox->memory_fd);
    return inbox->memory_fd < 0 ? error_os(errno, "cannot keep the evidence") : NULL;
}

/** The name may have been taken while the job ran, which cannot be run again. */
static struct error *open_outputs(struct inbox *inbox)
{
    SCOPED(error) struct error *error = outputs_open(&inbox->request, &inbox->outputs);
    if (!error)
        return NULL;
    inbox->request.pattern = node_spare_pattern(inbox->pattern, inbox->spare_pattern);
    return outputs_open(&inbox->request, &inbox->outputs);
}

struct error *inbox_begin(struct inbox *inbox, pid_t job)
{
    if (inbox->file || inbox->memory_fd >= 0 || (inbox->outputs && !inbox->request.is_series))
        return out_of_turn();
    if (!inbox->pattern)
        return begin_in_memory(inbox);
    inbox->request.facts.pid = job;
    return (inbox->outputs ? NULL : open_outputs(inbox))
               ?: outputs_next(inbox->outputs, &inbox->file);
}

static int coming_fd(const struct inbox *inbox)
{
    return inbox->file ? inbox->file->fd : inbox->has_memory_file ? -1 : inbox->memory_fd;
}

static const char *coming_path(const struct inbox *inbox)
{
    return inbox->file ? inbox->file->path : inbox->memory_path;
}

struct error *inbox_write(struct inbox *inbox, const void *data, size_t size)
{
    if (coming_fd(inbox) < 0)
        return out_of_turn();
    if (!file_write(coming_fd(inbox), data, size))
        return error_os(errno, "cannot write '%s'", coming_path(inbox));
    return NULL;
}

static bool is_empty(const struct inbox *inbox)
{
    off_t size = lseek(coming_fd(inbox), 0, SEEK_CUR);
    return size >= 0 && size <= (off_t)sizeof(struct file_header);
}

static void correct_clock(const struct inbox *inbox, int64_t lead)
{
    SCOPED(error)
    struct error *error = lead ? trace_note_wall_lead(coming_path(inbox), lead) : NULL;
    if (error)
        inbox->say("gputap: the host's clock is left as it is: %s", error->message);
}

struct error *inbox_finish(struct inbox *inbox, int64_t lead)
{
    if (coming_fd(inbox) < 0)
        return out_of_turn();
    bool has_content = !is_empty(inbox);
    if (has_content)
        correct_clock(inbox, lead);
    SCOPED(output_file) struct output_file *file = TAKE(inbox->file);
    inbox->has_memory_file = !file && has_content;
    if (!file || !has_content)
        return NULL;
    return close(take_fd(&file->fd)) == 0 ? outputs_save(inbox->outputs, file, inbox->most_kept)
                                          : error_os(errno, "cannot write '%s'", file->path);
}

void inbox_break_off(struct inbox *inbox, int64_t lead)
{
    if (!inbox->file || is_empty(inbox))
        return;
    correct_clock(inbox, lead);
    inbox->file->is_unused = false;
    inbox->say("Saved %s, as far as it had come", inbox->file->path);
}

void inbox_free(struct inbox *inbox)
{
    output_file_free(inbox->file);
    outputs_close(inbox->outputs);
    scoped_fd(&inbox->memory_fd);
    free(inbox->pattern);
}
