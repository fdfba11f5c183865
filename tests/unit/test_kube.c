// What the test cluster cannot show: other runtimes' cgroups, evictions, and a busy node.
#include <string.h>

#include "agent/kube/events.h"
#include "agent/kube/pods.h"
#include "base/clock.h"
#include "unit/unit.h"

#define UID "0b8e7c52-6f1d-4a39-9d55-3c2f8a7e41b6"
#define SYSTEMD_UID "0b8e7c52_6f1d_4a39_9d55_3c2f8a7e41b6"
#define OTHER_UID "11111111-6f1d-4a39-9d55-3c2f8a7e41b6"
#define STATIC_UID "0123456789abcdef0123456789abcdef"
#define ID STATIC_UID STATIC_UID
#define SLICE "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" SYSTEMD_UID ".slice"

TEST(cgroups_name_the_pod_under_each_driver_and_runtime)
{
    const char *cases[][3] = {
        {"4:memory:/kubepods/pod" UID "/" ID "\n0::/\n", UID, ID},
        {"0::/kubepods/besteffort/pod" STATIC_UID "/" ID "\n", STATIC_UID, ID},
        {"0::" SLICE "/cri-containerd-" ID ".scope\n", UID, ID},
        {"0::" SLICE "/crio-" ID ".scope/container\n", UID, ID},
        {"0::" SLICE "/crio-conmon-" ID ".scope\n", UID, ""},
        {"0::/system.slice/kubepods-pod" SYSTEMD_UID ".slice:cri-containerd:" ID "\n", UID, ID},
        {"0::/../../pod" UID "/" ID "\n", UID, ID},
        {"0::/system.slice/docker-" ID ".scope\n", "", ID},
        // Neither a container nor a user can pass for another pod.
        {"0::/kubepods/pod" UID "/" ID "/kubepods/pod" OTHER_UID "\n", UID, ID},
        {"0::/user.slice/user-1000.slice/kubepods/pod" UID "\n", "", ""},
        {"1:cpu:/kubepods/pod" UID "\n0::/kubepods/pod" OTHER_UID "\n", "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pod_cgroup group;
        assert_int_equal(pod_cgroup_parse(cases[i][0], &group), *cases[i][1] != '\0');
        assert_string_equal(group.uid, cases[i][1]);
        assert_string_equal(group.container_id, cases[i][2]);
    }
}

/** From JSON with single quotes. */
static json_t *parse(const char *text)
{
    SCOPED(memory) char *copy = strdup(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    json_t *value = json_loads(copy, 0, NULL);
    assert_non_null(value);
    return value;
}

#define ENDED(name, state, reason, code, second)                                                   \
    "{'name':'" name "','" state "':{'terminated':{'reason':'" reason "','exitCode':" #code        \
    ",'finishedAt':'2026-01-01T00:00:" #second "Z'}}}"
#define STATUS(members, containers) "'status':{" members "'containerStatuses':[" containers "]}"
#define DELETED_AT_20                                                                              \
    "'metadata':{'deletionTimestamp':'2026-01-01T00:00:50Z','deletionGracePeriodSeconds':30},"

TEST(an_ending_names_the_first_cause)
{
    const char *cases[][2] = {
        {"{" STATUS("", ENDED("a", "state", "Completed", 0, 10)) "}", ""},
        {"{" STATUS("", ENDED("a", "state", "Error", 1, 11) "," ENDED("b", "lastState", "OOMKilled",
                                                                      137, 10)) "}",
         "OOMKilled: container b exited with code 137 and was restarted"},
        {"{" STATUS("'reason':'Evicted','message':'low on memory',",
                    ENDED("a", "state", "Error", 137, 10)) "}",
         "Evicted: low on memory"},
        {"{" STATUS("'conditions':[{'type':'DisruptionTarget','status':'True',"
                    "'reason':'PreemptionByScheduler','message':'for another'}],",
                    "") "}",
         "PreemptionByScheduler: for another"},
        {"{" DELETED_AT_20 STATUS("", ENDED("a", "state", "Error", 1, 19)) "}",
         "Error: container a exited with code 1"},
        {"{" DELETED_AT_20 STATUS("", ENDED("a", "state", "Error", 143, 21)) "}",
         "Deleted, then Error: container a exited with code 143"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED(json_t) json_t *pod = parse(cases[i][0]);
        struct ending ending = ending_of(pod, &(struct ending_history){0});
        assert_string_equal(ending.reason, cases[i][1]);
    }
}

#define POD(metadata, phase, containers)                                                           \
    "{'metadata':{'uid':'1','name':'p','namespace':'n'" metadata                                   \
    "}," STATUS("'phase':'" phase "',", containers) "}"
#define GRACE(seconds, until)                                                                      \
    ",'deletionTimestamp':'2026-01-01T00:00:" #until "Z','deletionGracePeriodSeconds':" #seconds

TEST(a_deletion_is_the_cause_only_if_it_came_first)
{
    const char *cases[][3] = {
        {POD(GRACE(30, 50), "Running", ""),
         POD(GRACE(0, 51), "Failed", ENDED("a", "state", "Error", 137, 50)),
         "Deleted, then Error: container a exited with code 137"},
        {POD("", "Running", ENDED("a", "state", "Error", 3, 20)),
         POD(GRACE(0, 20), "Failed", ENDED("a", "state", "Error", 3, 20)),
         "Error: container a exited with code 3"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pods pods = {.folder = -1};
        for (int is_last = 0; is_last < 2; is_last++) {
            SCOPED(json_t) json_t *pod = parse(cases[i][is_last]);
            pods_put(&pods, pod, is_last);
        }
        assert_string_equal(pods.all.items[0].ending.reason, cases[i][2]);
        pods_free(&pods);
    }
}

static void put_pod(struct pods *pods, int number, const char *members, bool is_deleted)
{
    SCOPED(buffer) struct buffer text = {0};
    buffer_printf(&text,
                  "{'metadata':{'uid':'%d','name':'p%d','namespace':'n','annotations':"
                  "{'kubernetes.io/config.mirror':'" STATIC_UID "'}},'status':{%s}}",
                  number, number, members);
    SCOPED(json_t) json_t *pod = parse(buffer_string(&text));
    pods_put(pods, pod, is_deleted);
}

TEST(a_failure_outlasts_many_later_pods_but_not_for_ever)
{
    struct pods pods = {.folder = -1};
    put_pod(&pods, 0, "", false);
    put_pod(&pods, 1, "'reason':'Evicted'", true);
    for (int i = 2; i < 300; i++)
        put_pod(&pods, i, "", true);
    SCOPED(json_t) json_t *rows = pods_rows(&pods, SIZE_MAX);
    assert_int_equal(json_array_size(rows), 101);
    assert_string_equal(json_text(json_array_get(rows, 1), "name"), "p1");
    assert_string_equal(json_text(pods.all.items[2].row, "name"), "p201");
    pods_expire(&pods, clock_now() + 1801 * SECOND);
    assert_int_equal(pods.all.count, 1);
    pods_free(&pods);
}

TEST(pods_that_finished_long_ago_crowd_out_no_other)
{
    struct pods pods = {.folder = -1};
    const char *failed =
        "'phase':'Failed','containerStatuses':[" ENDED("a", "state", "Error", 1, 01) "]";
    for (int i = 3; i < 20003; i++)
        put_pod(&pods, i, failed, false);
    put_pod(&pods, 2, "'phase':'Running'", false);
    put_pod(&pods, 1, "'phase':'Running'", false);
    put_pod(&pods, 1, "'phase':'Failed','reason':'Evicted'", false);
    put_pod(&pods, 2, "'phase':'Running'", true);
    put_pod(&pods, 0, "'phase':'Running'", false);
    SCOPED(json_t) json_t *rows = pods_rows(&pods, 512);
    assert_int_equal(json_array_size(rows), 512);
    const char *first[] = {"p0", "p1", "p2"};
    for (size_t i = 0; i < COUNT_OF(first); i++)
        assert_string_equal(json_text(json_array_get(rows, i), "name"), first[i]);
    assert_false(pods.has_refused);
    pods_free(&pods);
}

TEST(a_static_pod_is_the_mirror_that_lists_its_container)
{
    struct pods pods = {.folder = -1};
    struct pod_cgroup group = {STATIC_UID, ID};
    struct kube_place place;
    put_pod(&pods, 1, "", false);
    assert_false(pods_place(&pods, &group, &place));
    put_pod(&pods, 2, "'containerStatuses':[{'name':'main','containerID':'r://" ID "'}]", false);
    assert_true(pods_place(&pods, &group, &place));
    assert_string_equal(place.pod, "p2");
    assert_string_equal(place.container, "main");
    pods_free(&pods);
}

TEST(a_watch_resumes_at_its_bookmark_until_that_expires)
{
    const char *lines =
        "{\"type\":\"BOOKMARK\",\"object\":{\"metadata\":{\"resourceVersion\":\"7\"}}}\n"
        "{\"type\":\"ERROR\",\"object\":{\"code\":410}}\n";
    struct events events = {0};
    while (events_take(&events, lines, 1))
        assert_int_not_equal(*++lines, '\0');
    assert_string_equal(lines, "\n");
    assert_string_equal(events.version, "7");
    assert_true(events.has_expired);
    assert_null(events.error);
    events_reset(&events);
}

static void keep_object(void *context, const json_t *object, bool is_deleted)
{
    (void)is_deleted;
    *(json_t **)context = json_deep_copy(object);
}

TEST(a_nul_in_a_key_or_value_loses_no_pod)
{
    const char *line = "{\"type\":\"ADDED\",\"object\":{\"metadata\":{\"resourceVersion\":\"7\"},"
                       "\"a\\u0000\":\"b\\u0000c\",\"escaped\":\"\\\\u0000\"}}\n";
    SCOPED(json_t) json_t *object = NULL;
    struct feed_listener listener = {.put = keep_object, .context = &object};
    struct events events = {.listener = &listener};
    assert_true(events_take(&events, line, strlen(line)));
    assert_string_equal(json_text(object, "a\ufffd"), "b\ufffdc");
    assert_string_equal(json_text(object, "escaped"), "\\u0000");
    events_reset(&events);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cgroups_name_the_pod_under_each_driver_and_runtime),
        cmocka_unit_test(an_ending_names_the_first_cause),
        cmocka_unit_test(a_deletion_is_the_cause_only_if_it_came_first),
        cmocka_unit_test(a_failure_outlasts_many_later_pods_but_not_for_ever),
        cmocka_unit_test(pods_that_finished_long_ago_crowd_out_no_other),
        cmocka_unit_test(a_static_pod_is_the_mirror_that_lists_its_container),
        cmocka_unit_test(a_watch_resumes_at_its_bookmark_until_that_expires),
        cmocka_unit_test(a_nul_in_a_key_or_value_loses_no_pod),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
