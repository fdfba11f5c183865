#include "probe/cuda/session.h"

#include "probe/cuda/buffers.h"
#include "probe/cuda/cuda.h"
#include "probe/cuda/cupti_library.h"
#include "probe/cuda/graphs.h"
#include "probe/cuda/launches.h"
#include "probe/cuda/records.h"
#include "probe/cuda/timestamps.h"
#include "probe/cuda/work_gate.h"
#include "probe/probe.h"

// Enabled in this order, so that work is never recorded without the call that launched it.
static const enum cupti_kind all_kinds[] = {
    CUPTI_KIND_RUNTIME, CUPTI_KIND_DRIVER,    CUPTI_KIND_SYNC,   CUPTI_KIND_SET,
    CUPTI_KIND_COPY,    CUPTI_KIND_PEER_COPY, CUPTI_KIND_KERNEL, 0,
};

// A burst learns of launches from callbacks.
static const enum cupti_kind kernels_alone[] = {CUPTI_KIND_KERNEL, 0};
static const enum cupti_kind calls_and_kernels[] = {CUPTI_KIND_RUNTIME, CUPTI_KIND_DRIVER,
                                                    CUPTI_KIND_KERNEL, 0};

static const enum cupti_kind memory_kinds[] = {CUPTI_KIND_MEMORY, CUPTI_KIND_POOL};

static struct session {
    const enum cupti_kind *kinds;
    uint32_t previous_thread_ids;
    size_t enabled_kinds, enabled_memory_kinds;
    bool changed_thread_ids, registered, recording;
} session;

static bool has_set_up;

// The subscription is how CUPTI's clients keep each other out, and the work gate needs it.
static bool subscribe(struct kineto_state kineto)
{
    int result = subscription_take();
    if (result != CUPTI_SUBSCRIBER_TAKEN)
        return cupti_succeeded(result, "start");
    probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_UNAVAILABLE, "%s",
                 kineto.keeps_subscriber
                     ? "torch.profiler has run in this job (or --engine torch has) and kept "
                       "CUPTI's callbacks, without which ending a trace can crash the job; "
                       "'gputap attach --engine torch' records kernels through that profiler, at "
                       "its cost and risk"
                     : "another tool (nsys, ncu, cuda-gdb or a profiler in the job) has subscribed "
                       "to CUPTI, which serves one at a time; run the job without it");
    return false;
}

// Unattended, a watch would run that risk thousands of times.
static bool is_fit_for_bursts(void)
{
    if (cupti.version == CUPTI_VERSION_13_0)
        probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_UNAVAILABLE,
                     "the job has the first CUPTI of CUDA 13.0, which can deadlock when tracing is "
                     "switched off; upgrade CUPTI to 13.0 Update 1 or later");
    return cupti.version != CUPTI_VERSION_13_0;
}

// A client can give records fields of its own choice, and CUPTI does not always let it undo that.
static bool has_usual_records(void)
{
    uint8_t are_custom = 0;
    if (cupti.version >= CUPTI_VERSION_13_2)
        cupti.cuptiActivityGetAttribute(CUPTI_ATTRIBUTE_CUSTOM_RECORDS,
                                        &(size_t){sizeof(are_custom)}, &are_custom);
    if (are_custom)
        probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_UNAVAILABLE,
                     "another profiler (torch's Cuspy or the like) has left CUPTI writing records "
                     "of its own design; run the job without it");
    return !are_custom;
}

static bool use_system_thread_ids(void)
{
    int result = cupti.cuptiGetThreadIdType(&session.previous_thread_ids);
    if (result == CUPTI_OK)
        result = cupti.cuptiSetThreadIdType(CUPTI_SYSTEM_THREAD_IDS);
    session.changed_thread_ids = result == CUPTI_OK;
    return cupti_succeeded(result, "identify threads");
}

static bool register_buffers(void)
{
    if (!buffers_open(cupti.version >= CUPTI_VERSION_12_9)) {
        probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_UNAVAILABLE,
                     "the job has no address space left for GPU records; raise its ulimit -v");
        return false;
    }
    int result = cupti.cuptiActivityRegisterCallbacks(buffers_lend, buffers_take_back);
    session.registered = result == CUPTI_OK;
    return cupti_succeeded(result, "take buffers");
}

static bool enable_kinds(void)
{
    for (; session.kinds[session.enabled_kinds]; session.enabled_kinds++)
        if (!cupti_succeeded(cupti.cuptiActivityEnable(session.kinds[session.enabled_kinds]),
                             "trace the GPU"))
            return false;
    has_set_up = true;
    return true;
}

static void enable_memory_kinds(void)
{
    size_t *count = &session.enabled_memory_kinds;
    for (; *count < sizeof(memory_kinds) / sizeof(*memory_kinds); ++*count) {
        if (cupti.cuptiActivityEnable(memory_kinds[*count]) != CUPTI_OK) {
            probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_ON,
                         "CUPTI refused to trace allocations and pools, so the memory source has "
                         "only torch's; try a newer driver");
            return;
        }
    }
}

static void disable_kinds(void)
{
    work_gate_forget();
    subscription_guard_work(work_gate_note_call);
    work_gate_close();
    while (session.enabled_memory_kinds)
        cupti.cuptiActivityDisable(memory_kinds[--session.enabled_memory_kinds]);
    while (session.enabled_kinds)
        cupti.cuptiActivityDisable(session.kinds[--session.enabled_kinds]);
    work_gate_open();
    subscription_guard_work(NULL);
    // A buffer that stayed behind would swallow the first records of CUPTI's next client. A call
    // that was under way may take one during the first flush.
    cupti.cuptiActivityFlushAll(CUPTI_FLUSH_FORCED);
    if (buffers_outstanding(buffers_loans()))
        cupti.cuptiActivityFlushAll(CUPTI_FLUSH_FORCED);
}

bool session_open(struct kineto_state kineto)
{
    if ((cuda_in_burst() && !is_fit_for_bursts()) || !subscribe(kineto) || !has_usual_records() ||
        !use_system_thread_ids() ||
        !cupti_succeeded(timestamps_begin(kineto.counts_cycles), "read its clock") ||
        !register_buffers())
        return false;
    session.kinds = cuda_in_burst() ? kernels_alone : all_kinds;
    if (!cuda_in_burst())
        subscription_follow(INTEREST_GRAPHS, graphs_note_call);
    return true;
}

// CUPTI sets itself up when kinds are first enabled. Until it has traced calls once, switching a
// callback during its call garbles that thread's records for good, also for torch.profiler.
bool session_rehearse(void)
{
    const enum cupti_kind *kinds = session.kinds;
    if (kinds == kernels_alone)
        session.kinds = calls_and_kernels;
    if (!enable_kinds())
        return false;
    disable_kinds();
    session.kinds = kinds;
    return true;
}

bool session_has_set_up(void)
{
    return has_set_up;
}

bool session_record(void)
{
    buffers_close();
    size_t earlier_drops;
    cupti.cuptiActivityGetNumDroppedRecords(NULL, 0, &earlier_drops);
    if ((cuda_in_burst() && !launches_begin()) || !enable_kinds())
        return false;
    if (probe_wants(WIRE_SOURCE_MEMORY))
        enable_memory_kinds();
    records_begin();
    if (session.kinds != kernels_alone)
        records_mute_calls();
    session.recording = true;
    return true;
}

void session_pause(void)
{
    disable_kinds();
    records_drain();
    session.recording = false;
}

void session_flush(void)
{
    cupti.cuptiActivityFlushAll(0);
    records_drain();
}

// cuptiFinalize is not among these steps: it may hold up the job's threads until the GPU is done,
// it has crashed jobs, and it can leave CUPTI deaf for the rest of the process.
void session_close(void)
{
    if (session.enabled_kinds)
        disable_kinds();
    launches_end();
    subscription_follow(INTEREST_WAITS, NULL);
    if (session.recording)
        records_drain();
    if (session.registered)
        buffers_close();
    if (session.changed_thread_ids)
        cupti.cuptiSetThreadIdType(session.previous_thread_ids);
    session = (struct session){0};
}
