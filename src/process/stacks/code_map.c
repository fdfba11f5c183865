#include "process/stacks/code_map.h"

#include <xxhash.h>

#define NO_CALL UINT64_MAX
#define MAX_ADDRESSES 8000

static uint64_t key_of(const struct mapping *mapping)
{
    uint64_t place[] = {mapping->start, mapping->offset, mapping->inode};
    return XXH3_64bits(place, sizeof(place));
}

static struct binary *binary_of(struct code_map *code, const struct mapping *mapping)
{
    const struct address_space *space = code->space;
    uint64_t *number = map_slot(&code->opened_by_mapping, key_of(mapping));
    if (number && !*number &&
        vector_push(&code->opened, binaries_find(code->binaries, space->pid, space->memory,
                                                 &space->maps, mapping)))
        *number = code->opened.count;
    return number && *number ? code->opened.items[*number - 1] : NULL;
}

static struct code_site look_up(struct code_map *code, uint64_t address)
{
    const struct mapping *mapping = maps_at(&code->space->maps, address);
    if (!mapping || !mapping->executable)
        return (struct code_site){0};
    struct code_site site = {.mapping = mapping,
                             .address = address - mapping->start + mapping->offset};
    struct binary *binary = binary_of(code, mapping);
    if (binary && binary_address(binary, site.address, &site.address)) {
        site.binary = binary;
        site.has_rule = binary_rule(binary, site.address, &site.rule) ||
                        machine_signal_rule(code->space->memory, address, &site.rule);
    }
    return site;
}

struct code_site code_map_site(struct code_map *code, uint64_t address)
{
    if (code->sites.count >= MAX_ADDRESSES) {
        map_free(&code->site_by_address);
        code->sites.count = 0;
    }
    uint64_t *number = map_slot(&code->site_by_address, address);
    if (number && !*number && vector_push(&code->sites, look_up(code, address)))
        *number = code->sites.count;
    return number && *number ? code->sites.items[*number - 1] : (struct code_site){0};
}

bool code_map_call_before(struct code_map *code, uint64_t address, uint64_t *callee)
{
    const struct mapping *mapping = maps_at(&code->space->maps, address);
    if (!mapping || !mapping->executable)
        return false;
    if (code->callee_by_address.count >= MAX_ADDRESSES)
        map_free(&code->callee_by_address);
    const uint64_t *known = map_find(&code->callee_by_address, address);
    if (known)
        *callee = *known;
    else if (!machine_call_before(code->space->memory, address, callee))
        *callee = NO_CALL;
    return (known || map_put(&code->callee_by_address, address, *callee)) && *callee != NO_CALL;
}

void code_map_renew(struct code_map *code)
{
    struct code_map old = *code;
    *code = (struct code_map){.space = old.space, .binaries = old.binaries};
    VECTOR_EACH (mapping, &code->space->maps.mappings) {
        if (!mapping->executable || !*mapping->path)
            continue;
        const uint64_t *number = map_find(&old.opened_by_mapping, key_of(mapping));
        struct binary **known = number && *number ? &old.opened.items[*number - 1] : NULL;
        if (known && *known && vector_push(&code->opened, *known)) {
            *known = NULL;
            if (!map_put(&code->opened_by_mapping, key_of(mapping), code->opened.count))
                break;
        }
        binary_of(code, mapping);
    }
    code_map_clear(&old);
}

void code_map_clear(struct code_map *code)
{
    VECTOR_EACH (binary, &code->opened)
        binary_release(*binary);
    map_free(&code->callee_by_address);
    vector_free(&code->opened);
    vector_free(&code->sites);
    map_free(&code->opened_by_mapping);
    map_free(&code->site_by_address);
}
