#include "probe/cuda/graph_operators.h"

#include <stdlib.h>

#include "probe/cuda/origins.h"
#include "probe/torch/api.h"
#include "probe/torch/start_callback.h"
#include "probe/torch/torch.h"

#define MAX_DEPTH 32
#define FORWARD_COUNT 65536

struct operators {
    uint32_t epoch, depth;
    struct open_operator {
        const struct torch_record *record;
        uint32_t python; // the frames under which it began
        uint32_t lines;  // the same, or those of its forward
    } open[MAX_DEPTH];
};

static pthread_key_t key;
static _Atomic uint64_t handle;
static _Atomic uint32_t epoch; // what was open when the hook was last taken out is forgotten

// By autograd's sequence number: its upper half, and the Python frames of the forward operator.
static _Atomic uint64_t forwards[FORWARD_COUNT];

static struct operators *own_operators(void)
{
    struct operators *own = pthread_getspecific(key);
    if (!own && (own = calloc(1, sizeof(*own))) && pthread_setspecific(key, own) != 0) {
        free(own);
        return NULL;
    }
    if (own && own->epoch != epoch)
        *own = (struct operators){.epoch = epoch};
    return own;
}

/** Python that runs within an operator speaks for itself. */
static uint32_t lines_for(const struct operators *own, uint32_t python)
{
    const struct open_operator *op = own && own->depth ? &own->open[own->depth - 1] : NULL;
    return op && op->python == python ? op->lines : python;
}

__attribute__((used)) static void on_start(const struct torch_record *record)
{
    struct operators *own = own_operators();
    if (!own || own->depth == MAX_DEPTH)
        return;
    bool is_backward = *((const uint8_t *)record + torch.scope_offset) == TORCH_SCOPE_BACKWARD;
    int64_t sequence = *(const int64_t *)((const char *)record + torch.sequence_offset);
    _Atomic uint64_t *forward = &forwards[(uint64_t)sequence % FORWARD_COUNT];
    uint64_t tag = (uint64_t)sequence / FORWARD_COUNT << 32;

    // A backward operator runs under the frames of backward(), or none; its forward's say more.
    uint32_t python = origins_of_python();
    uint32_t lines = lines_for(own, python);
    if (is_backward && sequence >= 0 && (*forward ^ tag) <= UINT32_MAX && (uint32_t)*forward)
        lines = (uint32_t)*forward;
    else if (!is_backward && sequence >= 0 && !own->depth)
        *forward = tag | python;
    own->open[own->depth++] = (struct open_operator){record, python, lines};
}

TORCH_START_CALLBACK(start_in_graph, on_start)

static void on_end(const struct torch_record *record, void *context)
{
    (void)context;
    struct operators *own = own_operators();
    for (uint32_t depth = own ? own->depth : 0; depth--;)
        if (own->open[depth].record == record)
            own->depth = depth;
}

void graph_operators_follow(bool wanted)
{
    static bool has_key;
    if (!wanted) {
        torch_remove_callback(&handle);
        epoch++;
    } else if (!handle && torch_is_observable() &&
               (has_key || (has_key = pthread_key_create(&key, free) == 0))) {
        torch_add_callback(&handle, (struct torch_callback){
                                        .start = (void (*)(void))start_in_graph,
                                        .end = on_end,
                                        .probability = 1,
                                        .scopes[TORCH_SCOPE_OPERATOR] = true,
                                        .scopes[TORCH_SCOPE_BACKWARD] = true,
                                    });
    }
}

uint32_t graph_operators_origin(void)
{
    const struct operators *own = handle ? own_operators() : NULL;
    uint32_t origin = lines_for(own, origins_of_python());
    for (uint32_t depth = 0; own && depth < own->depth; depth++)
        origin = origins_add(origin, torch.name(own->open[depth].record), NULL, 0);
    return origin;
}
