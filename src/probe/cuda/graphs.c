#include "probe/cuda/graphs.h"

#include <pthread.h>

#include "probe/cuda/cupti_library.h"
#include "probe/cuda/graph_operators.h"
#include "probe/cuda/origins.h"
#include "probe/python/python.h"

#define NODE_COUNT (1 << 19)
#define ATTEMPTS 16
#define STRIDE 100003

static struct node {
    uint64_t id;
    uint32_t origin;
    bool was_seen; // not so a clone of a node that was not
} nodes[NODE_COUNT];

static pthread_mutex_t nodes_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t hook_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned captures_under_way;

/** Its own slot, else a free one, else that of an older graph. A graph's nodes share pages. */
static struct node *slot_of(uint64_t id)
{
    uint64_t first = ((id >> 32) * 0x9e3779b97f4a7c15 >> 32) + (uint32_t)id;
    struct node *oldest = &nodes[first % NODE_COUNT];
    for (uint64_t attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct node *node = &nodes[(first + attempt * STRIDE) % NODE_COUNT];
        if (node->id == id || !node->id)
            return node;
        oldest = node->id < oldest->id ? node : oldest;
    }
    return oldest;
}

/** Zeroed if it is unknown. */
static struct node find_node(uint64_t id)
{
    pthread_mutex_lock(&nodes_lock);
    struct node node = *slot_of(id);
    pthread_mutex_unlock(&nodes_lock);
    return node.id == id ? node : (struct node){0};
}

void graphs_note_node(uint32_t what, const struct cupti_resource *resource)
{
    const struct cupti_graph *graph = resource->descriptor;
    uint64_t id, original;
    if ((what != CUPTI_NODE_CREATED && what != CUPTI_NODE_CLONED) || !graph ||
        cupti.cuptiGetGraphNodeId(graph->node, &id) != CUPTI_OK)
        return;
    // Instantiating a graph creates each node again, and then calls it a clone.
    struct node node = {0};
    if (what == CUPTI_NODE_CREATED)
        node = find_node(id).id ? find_node(id) : (struct node){id, graph_operators_origin(), true};
    else if (cupti.cuptiGetGraphNodeId(graph->original_node, &original) == CUPTI_OK)
        node = find_node(original);
    node.id = id;
    pthread_mutex_lock(&nodes_lock);
    *slot_of(id) = node;
    pthread_mutex_unlock(&nodes_lock);
}

void graphs_note_call(const struct cupti_callback_data *call)
{
    bool begins = strstr(call->function, "Begin");
    // A capture that fails ends all the same.
    if (call->site == CUPTI_CALL_ENTER || (begins && *call->result != CUPTI_OK))
        return;
    python_is_found();
    pthread_mutex_lock(&hook_lock);
    if (begins || captures_under_way)
        captures_under_way += begins ? 1 : -1;
    graph_operators_follow(captures_under_way);
    pthread_mutex_unlock(&hook_lock);
}

void graphs_stop(void)
{
    pthread_mutex_lock(&hook_lock);
    captures_under_way = 0;
    graph_operators_follow(false);
    pthread_mutex_unlock(&hook_lock);
}

uint32_t graphs_origin_of(uint64_t node)
{
    return origins_define(find_node(node).origin);
}

bool graphs_saw(uint64_t node)
{
    return find_node(node).was_seen;
}
