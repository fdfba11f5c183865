// Notes the XIDs of kernel logs.
#include <glob.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/proc.h"
#include "base/utf8.h"
#include "base/words.h"
#include "diagnose/examiners.h"
#include "host/kernel_log/reader.h"

#define SUBJECT "kernel log"

static bool has_nvidia_hardware(void)
{
    bool found = access("/proc/driver/nvidia", F_OK) == 0 || access("/dev/nvidiactl", F_OK) == 0;
    glob_t vendors;
    if (found || glob("/sys/bus/pci/devices/*/vendor", GLOB_NOSORT, NULL, &vendors) != 0)
        return found;
    for (size_t i = 0; !found && i < vendors.gl_pathc; i++) {
        SCOPED(memory) char *vendor = proc_read(NULL, "%s", vendors.gl_pathv[i]);
        found = vendor && starts_with(vendor, "0x10de");
    }
    globfree(&vendors);
    return found;
}

/** 1, 0 or UNKNOWN. The log has the host's PIDs, which a container may not see. */
static int64_t is_running(const struct xid_process *process)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", process->pid);
    SCOPED(memory) char *stat = proc_read(NULL, "/proc/%d/stat", process->pid);
    char name[64];
    if (!stat || !proc_name(status, name, sizeof(name))) // hidepid hides PID 1 too
        return proc_sees_all() && access("/proc/1", F_OK) == 0 ? 0 : UNKNOWN;
    if (!proc_sees_all() && strcmp(name, process->name) != 0)
        return UNKNOWN;
    // A later process may have got the PID. The log's clock drifts from that of processes.
    double started = (double)proc_stat_field(stat, STAT_START_TICK) / sysconf(_SC_CLK_TCK);
    double logged = process->microseconds / 1e6;
    return proc_state(status) != 'Z' && started <= logged * 1.0001 + 1;
}

/** The latest that still runs, else the latest. */
static const struct xid_process *process_hit(const struct xid_series *series, int64_t *running)
{
    for (size_t i = 0; i < series->process_count; i++) {
        int64_t runs = is_running(&series->processes[i]);
        *running = !i || runs > 0 ? runs : *running;
        if (runs > 0)
            return &series->processes[i];
    }
    return series->processes;
}

static int64_t age_of(struct log_time time)
{
    return MAX(clock_now() / MICROSECOND - MAX(time.microseconds, 0), 0) * MICROSECOND;
}

static struct log_time dated(struct log_time time)
{
    return log_time_of_date((clock_read(CLOCK_REALTIME) - age_of(time)) / MICROSECOND);
}

/** `path` is NULL for the running kernel's log. */
static void note_series(struct examination *examination, uint32_t process, const char *path,
                        const struct tally *tally, const struct xid_series *series)
{
    const struct tally_device *device = &tally->devices.items[series->device];
    int64_t running = UNKNOWN;
    const struct xid_process *hit = path ? series->processes : process_hit(series, &running);
    struct log_time first = path ? series->first : dated(series->first);
    struct log_time last = path ? series->last : dated(series->last);
    SCOPED(buffer) struct buffer detail = {0};
    utf8_append_repaired(&detail, series->detail, sizeof(series->detail));
    NOTE(examination, process, "xid", arg_text("origin", path ? "file" : "kernel"),
         arg_text("file", path), arg_text("kind", series->is_switch ? "sxid" : "xid"),
         arg_integer("code", series->code), arg_text("pci", device->pci.text),
         arg_text("uuid", device->uuid), arg_integer("count", series->count),
         arg_integer("fatal", series->fatality ? series->fatality == FATALITY_FATAL : UNKNOWN),
         arg_text("message", buffer_string(&detail)), arg_text("first", first.text),
         arg_text("last", last.text), arg_integer("first_us", series->first.microseconds),
         arg_integer("last_us", series->last.microseconds),
         arg_integer("first_line", series->first_position),
         arg_integer("last_line", series->last_position),
         arg_integer("age_ns", path ? UNKNOWN : age_of(series->last)),
         arg_integer("pid", series->process_count ? hit->pid : UNKNOWN),
         arg_text("name", hit->name), arg_integer("running", running),
         arg_integer("recovered", tally_is_recovered(tally, series)));
}

static void note_tally(struct examination *examination, const char *path, const struct tally *tally)
{
    SCOPED(map) struct map processes = {0}; // by the tally's host, plus 1
    examination->failed |= tally->failed;
    VECTOR_EACH (series, &tally->series) {
        uint32_t host = tally->devices.items[series->device].host, added;
        const char *name = tally->hosts.items[host].name;
        uint64_t *process = map_slot(&processes, host);
        if (!process) {
            examination->failed = true;
            return;
        }
        if (!*process)
            *process = 1 + (path && *name ? examination_add_host(examination, name, &added)
                                          : examination->host_process);
        note_series(examination, *process - 1, path, tally, series);
    }
    if (tally->overflowed)
        examination_gap(examination, examination->host_process, GAP_MATTERS, SUBJECT,
                        "it has more than %d hosts, devices or kinds of XID; give it in parts",
                        TALLY_LIMIT);
}

void kernel_log_read_own(struct examination *examination)
{
    SCOPED(log_reader) struct log_reader reader = {0};
    SCOPED(error) struct error *error = log_reader_read_kernel(&reader);
    note_tally(examination, NULL, &reader.tally);
    if (error || !reader.has_text)
        examination_gap(examination, examination->host_process,
                        has_nvidia_hardware() ? GAP_MATTERS : GAP_HARMLESS, SUBJECT,
                        "%s; run as root on the host or in a privileged container, or give the "
                        "host's dmesg or journalctl -k output with --kernel-log",
                        error ? error->message : "it is empty");
    else if (reader.lacks_beginning && has_nvidia_hardware())
        examination_gap(examination, examination->host_process, GAP_HARMLESS, SUBJECT,
                        "its oldest messages are overwritten; for those, give the output of "
                        "journalctl -k with --kernel-log");
}

struct error *kernel_log_read_file(struct examination *examination, const char *path)
{
    SCOPED(log_reader) struct log_reader reader = {0};
    struct stat status;
    // Read as a file, the device would wait for further messages for ever.
    bool is_device =
        stat(path, &status) == 0 && S_ISCHR(status.st_mode) && strcmp(path, "/dev/kmsg") == 0;
    struct error *error =
        is_device ? log_reader_read_kernel(&reader) : log_reader_read_file(&reader, path);
    if (error)
        return error;
    note_tally(examination, path, &reader.tally);
    if (reader.is_cut_short)
        examination_gap(examination, examination->host_process, GAP_MATTERS, SUBJECT,
                        "'%s' is damaged or cut short; copy it again", path);
    else if (reader.hides_xid)
        examination_gap(examination, examination->host_process, GAP_MATTERS, SUBJECT,
                        "'%s' has an XID that cannot be read, as its line was wrapped, joined or "
                        "edited; give the log as dmesg or journalctl -k wrote it",
                        path);
    else if (!reader.is_kernel_log)
        examination_gap(examination, examination->host_process, GAP_MATTERS, SUBJECT,
                        "'%s' %s; give the output of dmesg or journalctl -k, run as root", path,
                        reader.has_text ? "holds no message of the kernel" : "is empty");
    return NULL;
}
