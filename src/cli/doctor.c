#include "diagnose/doctor/doctor.h"

#include <inttypes.h>

#include "base/print.h"
#include "base/render.h"
#include "cli/cli.h"

#define OPTION_JSON 256
#define DETAIL_INDENT 23

static void render_heading(const struct table *checks, size_t row, struct buffer *out)
{
    struct cell pid = table_cell(checks, row, "pid"), rank = table_cell(checks, row, "rank");
    struct cell inner = table_cell(checks, row, "container_pid");
    struct cell command = table_cell(checks, row, "command");
    if (pid.type == CELL_NULL) {
        buffer_text(out, "This host\n");
        return;
    }
    buffer_printf(out, "\nProcess %" PRId64, pid.integer);
    if (inner.type != CELL_NULL)
        buffer_printf(out, " (%" PRId64 " in its container)", inner.integer);
    if (rank.type != CELL_NULL)
        buffer_printf(out, ", rank %" PRId64, rank.integer);
    buffer_text(out, ": ");
    print_visible(out, command.type == CELL_NULL ? "" : command.text);
    buffer_text(out, "\n");
}

static void render_checks(const struct table *checks, struct buffer *out)
{
    size_t width = cli_terminal_width();
    struct text_layout layout = {.width = width ? width : SIZE_MAX, .indent = DETAIL_INDENT};
    for (size_t row = 0; row < checks->rows.count; row++) {
        if (!row ||
            table_cell(checks, row, "pid").integer != table_cell(checks, row - 1, "pid").integer)
            render_heading(checks, row, out);
        buffer_printf(out, "  %-9s%-12s", table_cell(checks, row, "status").text,
                      table_cell(checks, row, "check").text);
        render_paragraph(table_cell(checks, row, "detail").text, layout, out);
    }
}

static struct error *run_doctor(int argc, char **argv, enum exit_status *status)
{
    static const struct option options[] = {{"json", no_argument, NULL, OPTION_JSON}, {0}};
    bool json = false, failed;
    int option;
    struct error *error;
    while (!(error = cli_next_option(argc, argv, ":", options, &option)) && option != -1)
        json = true;
    SCOPED(targets) target_list targets = {0};
    SCOPED(table) struct table *checks = NULL;
    if (error ||
        (optind < argc && (error = targets_find(argv + optind, argc - optind, &targets))) ||
        (error = doctor_examine(&targets, &failed, &checks)))
        return error;
    if (failed)
        *status = EXIT_FAULT_FOUND;
    SCOPED(buffer) struct buffer text = {0};
    if (json)
        render_json(checks, &text);
    else
        render_checks(checks, &text);
    return cli_print(&text);
}

const struct verb doctor_verb = {
    .name = "doctor",
    .summary = "say what works on this host or for a job, and how to fix the rest",
    .help =
        "usage: gputap doctor [TARGET...] [--json]\n\n"
        "Checks permissions, memory and the NVIDIA driver; for each target also its C library,\n"
        "Python, torch, CUDA and CUPTI. It only looks: no process is stopped or changed.\n"
        "TARGET is PIDs and process names, comma-separated, as for attach.\n\n"
        "  --json  an array of checks; 'status' is ok, warning or failed\n\n"
        "A warning means that a capture would miss something. If a check fails, there could be\n"
        "no capture, and the exit status is 3.\n\n"
        "example: gputap doctor train.py\n",
    .run = run_doctor,
};
