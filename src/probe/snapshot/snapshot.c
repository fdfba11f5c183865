// The job may hold the GIL for any length of time, so a thread of our own waits for it, and
// restores the job's setting however late that is.
#include "probe/snapshot/snapshot.h"

#include <pthread.h>

#include "probe/python/python.h"
#include "probe/python/script.h"
#include "probe/snapshot/gate.h"
#include "probe/stream.h"
#include "wire/snapshot.h"

#define NAP 2000000
#define SEARCH_INTERVAL 200000000
#define STOP_PATIENCE INT64_C(5000000000) // half the recorder's
#define PARTS_PER_NAP 64                  // so that the recorder keeps up

#define REPORT(state, reason) probe_report(WIRE_SOURCE_SNAPSHOT, state, "%s", reason)

EMBED_SCRIPT(snapshot_source, SNAPSHOT_PATH);

enum order {
    ORDER_WAIT,
    ORDER_TAKE,
    ORDER_LEAVE,
};

static _Atomic enum order order;
static _Atomic bool worker_running, has_begun;
static uint32_t served_capture;

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = NAP}, NULL);
}

/** Takes the GIL back. Once the interpreter is shutting down, it is left alone for good. */
static void resume(py_thread *thread)
{
    if (!py.Py_IsInitialized())
        pthread_exit(NULL);
    py.PyEval_RestoreThread(thread);
}

static void wait_for_order(int64_t deadline)
{
    py_thread *thread = py.PyEval_SaveThread();
    while (order == ORDER_WAIT && wire_now() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = 5 * NAP}, NULL);
    resume(thread);
}

static py_object *loaded_module(const char *name)
{
    return py.PyDict_GetItemString(py.PyImport_GetModuleDict(), name);
}

/** torch's memory functions would initialise CUDA themselves. */
static bool wait_for_cuda(void)
{
    while (order == ORDER_WAIT) {
        py_object *cuda = loaded_module("torch.cuda");
        PY_OWNED *initialised = py_attribute(cuda, "_initialized");
        if (initialised == py._Py_TrueStruct)
            return true;
        REPORT(WIRE_SOURCE_WAITING,
               cuda ? "torch has not initialised CUDA in this process, so it has no GPU memory; "
                      "attach to one that uses a GPU, or use -t memory for the CPU's"
                    : "the process has not imported torch");
        wait_for_order(wire_now() + SEARCH_INTERVAL);
    }
    return false;
}

static bool send_part(struct stream *stream, const char *bytes, size_t size)
{
    struct wire_snapshot_part *part =
        order == ORDER_TAKE ? stream_reserve(stream, WIRE_SNAPSHOT_PART, sizeof(*part)) : NULL;
    if (!part)
        return false;
    part->head.id = size;
    memcpy(part->bytes, bytes, size);
    stream_commit(stream);
    return true;
}

static bool send_pickle(const char *bytes, size_t size)
{
    const size_t part_size = sizeof(((struct wire_snapshot_part *)0)->bytes);
    struct stream stream = {.source = WIRE_SOURCE_SNAPSHOT};
    for (size_t sent = 0; sent < size; sent += part_size) {
        if (!send_part(&stream, bytes + sent, size - sent < part_size ? size - sent : part_size))
            return false;
        if (sent / part_size % PARTS_PER_NAP == PARTS_PER_NAP - 1)
            nap();
    }
    struct wire_snapshot_end *end = stream_reserve(&stream, WIRE_SNAPSHOT_END, sizeof(*end));
    if (!end)
        return false;
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    end->head.id = size;
    end->time = wire_now();
    end->wall_time = wall.tv_sec * INT64_C(1000000000) + wall.tv_nsec;
    end->allocations_since =
        probe_wants(WIRE_SOURCE_MEMORY) ? INT64_MAX : probe_shared->reply.recording_since;
    stream_commit(&stream);
    return true;
}

/** `answer` is what take() in snapshot.py returned. */
static void deliver(py_object *answer)
{
    py_object *pickle = py.PyTuple_GetItem(answer, 0);
    const char *bytes = py.PyBytes_AsString(pickle),
               *words = py_text(py.PyTuple_GetItem(answer, 1));
    size_t size = py_size(pickle);
    py_thread *thread = py.PyEval_SaveThread();
    bool sent = size && size <= WIRE_SNAPSHOT_MAX_SIZE && send_pickle(bytes, size);
    if (order == ORDER_TAKE)
        REPORT(sent ? WIRE_SOURCE_ON : WIRE_SOURCE_UNAVAILABLE,
               sent || !size ? words
                             : "the snapshot was too large to hand over; call "
                               "torch.cuda.memory._dump_snapshot() in the job, and open that file");
    resume(thread);
}

static void follow_allocator(py_object *script)
{
    bool has_gate = gate_install(loaded_module("torch._C"));
    PY_OWNED *problem = has_gate ? script_ask(script, "begin", NULL) : NULL;
    if (problem != PY_NONE) {
        gate_remove();
        if (order == ORDER_WAIT)
            REPORT(WIRE_SOURCE_UNAVAILABLE,
                   problem ? py_text(problem)
                           : "this torch has no allocator history that gputap knows");
        return;
    }
    if (order == ORDER_WAIT)
        REPORT(WIRE_SOURCE_WAITING, "the process ended before the snapshot, which is taken at the "
                                    "end of a capture; record for less long");
    has_begun = true;
    wait_for_order(INT64_MAX);
    PY_OWNED *answer = order == ORDER_TAKE
                           ? script_ask(script, "take", gate_history_is_ours() ? "ours" : "")
                           : NULL;
    gate_remove();
    if (answer)
        deliver(answer);
}

static void *serve_capture(void *unused)
{
    pthread_setname_np(pthread_self(), "gputap-snapshot");
    if (!py.Py_IsInitialized())
        return unused;
    int previous_state = py.PyGILState_Ensure();
    py_object *script = wait_for_cuda() ? script_open(snapshot_source) : NULL;
    if (script)
        follow_allocator(script);
    script_close(script);
    py.PyGILState_Release(previous_state);
    has_begun = false;
    worker_running = false;
    return unused;
}

static void tick(void)
{
    if (!probe_wants(WIRE_SOURCE_SNAPSHOT) || served_capture == stream_capture)
        return;
    if (!python_is_ready()) {
        REPORT(WIRE_SOURCE_WAITING, "the process is not running a Python that gputap knows");
    } else if (!worker_running) { // else the last capture's worker still waits for the GIL
        served_capture = stream_capture;
        order = ORDER_WAIT;
        worker_running = true;
        if (!probe_spawn(serve_capture)) {
            worker_running = false;
            REPORT(WIRE_SOURCE_UNAVAILABLE,
                   "the job cannot start a thread; raise its limit on processes");
        }
    }
}

static void stop(void)
{
    const struct wire_reply *reply = &probe_shared->reply;
    if (has_begun && order == ORDER_WAIT && reply->ending == WIRE_ENDED_ON_REQUEST &&
        reply->recording_since) {
        REPORT(WIRE_SOURCE_WAITING, "the snapshot was not ready 5 s after the end; a thread may "
                                    "have held the GIL in native code");
        order = ORDER_TAKE;
        int64_t deadline = wire_now() + STOP_PATIENCE;
        while (worker_running && py.Py_IsInitialized() && wire_now() < deadline)
            nap();
    }
    order = ORDER_LEAVE;
}

static void at_exit(void)
{
    order = ORDER_LEAVE;
}

static void in_child(void)
{
    worker_running = has_begun = false;
}

const struct probe_hooks snapshot_hooks = {
    .tick = tick, .stop = stop, .at_exit = at_exit, .in_child = in_child};
