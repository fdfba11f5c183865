# shellcheck shell=bash
# What scripts/test-vm runs by default, of tests/e2e.

# selection MACHINE: a test on each line.
selection() {
    local verbs=(
        test_profile.py::test_follows_children_and_orphans
        test_sessions.py::test_each_start_and_stop_is_a_trace_of_what_lay_between
        test_osrt.py::test_{each_wait_has_its_function_reason_and_stack,calls_behave_as_they_do_alone}
        'test_osrt.py::test_python_lines_and_the_gil[3.12]'
        test_platform.py::test_a_launch_records_blocks_and_waits
        'test_stack_samples.py::test_cpu_samples_name_python_and_leave_sleep_out[perf]'
        test_watch.py::test_without_ebpf_it_samples_running_python_from_outside_and_says_so
        test_agent.py::test_{steps_of_a_named_process,diagnosis_has_the_stacks_of_all_nodes}
        test_refusals.py::test_{frozen,the_jobs_seccomp_filter}
        test_refusals.py::test_a_filter_that_passes_the_check_lets_a_capture_run
        test_containers.py::test_user_pid_and_mount_namespaces
    )
    local loading=test_loader.py::test_loads_and_leaves_the_job_unharmed
    case $1 in
    x86-64)
        printf '%s\n' test_net.py test_sampler.py::test_from_inside_a_pid_namespace \
            test_sampler.py::test_frames_are_in_true_order{'[3.12]','[3.14]'}
        ;;
    x86-64-old | aarch64-64k) printf '%s\n' "$loading" "${verbs[@]}" ;;
    aarch64)
        printf '%s\n' test_loader.py "${verbs[@]}" test_platform.py test_refusals.py::test_yama \
            test_net.py test_sampler.py::test_{from_inside_a_pid_namespace,'frames_are_in_true_order[3.12]'} \
            test_refusals.py::test_low_memory_ends_a_capture_and_refuses_the_next \
            test_stacks.py::test_{threads_at_rest,a_running_thread,a_stopped_job_stays_stopped} \
            test_stacks.py::test_{no_call_is_interrupted,torch_in_gloo_and_in_an_operator}
        ;;
    esac
}
