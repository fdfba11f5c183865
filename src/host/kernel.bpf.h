// What the eBPF programs share. Of the kernel's structures, just the fields that are used: the
// loader finds them in the running kernel.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

// The kernel lets only programs under a GPL-compatible licence read its structures. So these, with
// our headers that they include, are offered under Apache-2.0 OR BSD-2-Clause OR GPL-2.0-only.
char licence[] SEC("license") = "Dual BSD/GPL";

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common {
    unsigned int inum;
};
struct pid_namespace {
    struct ns_common ns;
};
struct upid {
    int nr;
    struct pid_namespace *ns;
};
struct pid {
    unsigned int level;
    struct upid numbers[1];
};
struct mm_struct {
    unsigned long start_stack, exec_vm;
};
struct vm_struct {
    unsigned int nr_pages;
};
struct thread_struct {
    unsigned long fsbase; // x86-64
    struct {
        unsigned long tp_value; // aarch64
    } uw;
};
struct task_struct {
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct mm_struct *mm;
    void *stack;
    struct vm_struct *stack_vm_area;
    __u64 start_time, self_exec_id;
    struct thread_struct thread;
};
#pragma clang attribute pop

#define DEFINE_MAP(name, map_type, key_type, value_type, size)                                     \
    struct {                                                                                       \
        __uint(type, map_type);                                                                    \
        __uint(max_entries, size);                                                                 \
        __type(key, key_type);                                                                     \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

/** Its number in the namespace that is nested `level` deep. */
static __always_inline struct upid *pid_at_level(struct pid *pid, __u64 level)
{
    return (struct upid *)((char *)pid + bpf_core_field_offset(pid->numbers) +
                           level * bpf_core_type_size(struct upid));
}
