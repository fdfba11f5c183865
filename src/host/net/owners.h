// Tells the eBPF program which processes and sockets are the job's.
#pragma once

#include "base/map.h"
#include "host/net/tcp_maps.h"
#include "host/net/tcp_program.h"
#include "host/sampler.h"

/** False, with errno, if the process may not be inspected or has ended. */
bool owners_add_process(const struct tcp_program *program, pid_t pid, uint32_t owner,
                        struct tcp_process *key);

/** Does nothing if the process has another owner by now, as after exec. */
void owners_remove_process(const struct tcp_program *program, const struct tcp_process *key,
                           uint32_t owner);

/** Replaces `sockets`, owners by inode, with those that are open now. A parent precedes its child.
 */
void owners_find_sockets(const struct tcp_program *program, const struct sampler_options *options,
                         struct map *sockets);
