// Where the user is: runs the launcher, and gathers what the nodes have to say.
#include <errno.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/launched.h"
#include "cli/nodes/nodes.h"
#include "cli/saving.h"
#include "record/launch/signals.h"
#include "record/nodes/board.h"
#include "record/nodes/node_pattern.h"

struct front {
    const struct capture_request *request;
    struct launch_plan plan;
    struct board board;
    char *pattern, *ticket;
    char self[PATH_MAX];
};

static void scoped_front(struct front *front)
{
    scoped_board(&front->board);
    free(front->pattern);
    free(front->ticket);
}

/** mpirun's nodes refuse to overwrite for themselves. A Ray worker cannot, and takes a number. */
static struct error *check_own_name(const struct front *front)
{
    struct output_request output = saving_request(front->request);
    output.pattern = front->pattern;
    return front->plan.launcher == LAUNCHER_MPIRUN ? NULL : outputs_check(&output);
}

static struct error *issue_ticket(struct front *front)
{
    const struct capture_request *request = front->request;
    char token[32], usual[32];
    node_token(token, sizeof(token));
    SCOPED(memory) char *folder = getcwd(NULL, 0);
    if (!folder || !realpath("/proc/self/exe", front->self))
        return error_os(errno, "cannot find %s", folder ? "gputap's file" : "the working folder");
    if (!(front->pattern = node_pattern(request->output ?: node_free_name(usual), "%h", true)))
        return error_no_memory();
    struct error *error = check_own_name(front);
    if (error ||
        (!front->plan.outlives_us && (error = board_open(&front->board, front->pattern, token))))
        return error;

    SCOPED(buffer) struct buffer output = {0};
    buffer_printf(&output, "--output=%s", front->pattern);
    SCOPED(vector) word_list options = {0};
    if (!nodes_pass_options(request, "--output --stats", &options) ||
        !vector_push(&options, buffer_string(&output)) || output.failed)
        return error_no_memory();
    front->ticket = node_ticket_print(&(struct node_ticket){
        .token = token,
        .folder = folder,
        .board = front->board.folder,
        .began = clock_read(CLOCK_REALTIME),
        .options = {(char **)options.items, options.count, options.capacity},
    });
    return front->ticket ? NULL : error_no_memory();
}

static struct error *run_launcher(struct front *front, int *status)
{
    enum launcher launcher = front->plan.launcher;
    SCOPED(vector) word_list command = {0};
    const char *joining[] = {front->self, node_verb.name, "start", front->ticket};
    if (launcher == LAUNCHER_RAY_DRIVER)
        joining[2] = "join";
    bool is_whole = true, joins = launcher == LAUNCHER_RAY_DRIVER || launcher == LAUNCHER_RAY_START;
    for (size_t i = 0; joins && i < COUNT_OF(joining); i++)
        is_whole &= vector_push(&command, joining[i]);
    for (size_t i = 0; i <= front->request->operand_count; i++)
        is_whole &= vector_push(&command, front->request->operands[i]);
    if (!is_whole)
        return error_no_memory();

    signals_hold();
    struct job_options options = {(char *const *)command.items, environ, .say = cli_say};
    SCOPED(job) struct job *job = NULL;
    struct error *error = job_create(&options, &job);
    if (error)
        return error;
    SCOPED(error) struct error *unrun = job_run(job);
    if (unrun)
        cli_say("gputap: %s", unrun->message);
    *status = job_follow(job);
    signals_release();
    return NULL;
}

static void tell_of_traces(struct front *front, int status)
{
    const struct board *board = &front->board;
    if (front->plan.outlives_us && !status)
        cli_say("Each node records into %s, until %s there", front->pattern,
                front->plan.launcher == LAUNCHER_RAY_START ? "Ray stops" : "the job ends");
    else if (!board->nodes && !status)
        cli_say("gputap: no node has reported. One that does not share this folder keeps %s for "
                "itself; each needs gputap as %s",
                front->pattern, front->self);
    if (front->request->prints_summary == CHOICE_NO)
        return;
    if (front->request->prints_summary != CHOICE_YES)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    SCOPED(error) struct error *error = nodes_summarise(&board->traces);
    if (error)
        cli_say("gputap: %s", error->message);
}

static void collect_reports(struct board *board)
{
    static _Atomic bool interrupted;
    cli_catch_signals(&interrupted);
    board_collect(board, &interrupted);
}

static struct error *profile_nodes(const struct capture_request *request, int *status)
{
    SCOPED(front) struct front front = {.request = request, .board.say = cli_say};
    struct error *error = nodes_plan(request, &front.plan) ?: issue_ticket(&front)
                          ?: launcher_prepare(front.plan.launcher, front.self, front.ticket)
                          ?: run_launcher(&front, status);
    if (error)
        return error;
    if (!front.plan.outlives_us)
        collect_reports(&front.board);
    // mpirun exits with 128 and the signal that ended a rank.
    int signal = WIFSIGNALED(*status) ? WTERMSIG(*status) : WEXITSTATUS(*status) - 128;
    if (front.board.ended_job && signal == request->kill_signal)
        *status = 0;
    tell_of_traces(&front, *status);
    if (!*status && front.board.has_failure)
        *status = W_EXITCODE(EXIT_FAILED, 0);
    return NULL;
}

struct error *nodes_profile(const struct capture_request *request)
{
    int status = 0;
    struct error *error = profile_nodes(request, &status);
    if (error)
        return error;
    launched_end_as(status);
}
