#include "host/net/owners.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <string.h>

#include "base/proc.h"
#include "base/words.h"
#include "host/net/tcp_maps.h"

/** The number in a link such as socket:[123], or 0. Unlike stat, it cannot wait for a file server.
 */
static uint64_t linked_inode(int folder, const char *name, const char *prefix)
{
    char link[64] = "";
    if (readlinkat(folder, name, link, sizeof(link) - 1) < 0 || !starts_with(link, prefix))
        return 0;
    return strtoull(link + strlen(prefix), NULL, 10);
}

bool owners_add_process(const struct tcp_program *program, pid_t pid, uint32_t owner,
                        struct tcp_process *key)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", pid);
    SCOPED(fd) int folder = proc_open(O_PATH, "/proc/%d", pid);
    pid_t inner = proc_inner_id(status);
    *key = (struct tcp_process){linked_inode(folder, "ns/pid", "pid:["), inner < 0 ? pid : inner};
    SCOPED(fd) int files = proc_open(O_RDONLY, "/proc/%d/fd", pid);
    return key->namespace_inode && files >= 0 &&
           bpf_map_update_elem(program->processes, key, &owner, BPF_ANY) == 0;
}

void owners_remove_process(const struct tcp_program *program, const struct tcp_process *key,
                           uint32_t owner)
{
    uint32_t current;
    if (bpf_map_lookup_elem(program->processes, key, &current) == 0 && current == owner)
        bpf_map_delete_elem(program->processes, key);
}

void owners_find_sockets(const struct tcp_program *program, const struct sampler_options *options,
                         struct map *sockets)
{
    SCOPED(map) struct map before = *sockets;
    *sockets = (struct map){0};
    for (uint32_t owner = 1; owner <= options->target_count; owner++) {
        if (options->targets[owner - 1].has_ended)
            continue;
        pid_t pid = options->targets[owner - 1].pid;
        SCOPED(fd) int folder = proc_open(O_PATH, "/proc/%d/fd", pid);
        SCOPED(vector) pid_list numbers = {0};
        proc_list(&numbers, "/proc/%d/fd", pid);
        VECTOR_EACH (number, &numbers) {
            char name[16];
            snprintf(name, sizeof(name), "%d", *number);
            uint64_t inode = linked_inode(folder, name, "socket:[");
            if (inode && !map_find(sockets, inode) && map_put(sockets, inode, owner) &&
                !map_find(&before, inode))
                bpf_map_update_elem(program->inodes, &inode, &owner, BPF_ANY);
        }
    }
}
