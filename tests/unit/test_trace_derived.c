#include <signal.h>
#include <sys/resource.h>

#include "trace/clip.h"
#include "trace/derived.h"
#include "trace/format.h"
#include "trace/part.h"
#include "unit/trace_checks.h"

static struct derived_key key_of(uint64_t index)
{
    return (struct derived_key){"levels", 3, index};
}

static void put(const struct trace *trace, uint64_t index, const char *text)
{
    assert_ok(derived_put(trace, key_of(index), text, strlen(text)));
}

/** NULL stands for no blob. */
static void assert_blob(const struct trace *trace, uint64_t index, const char *expected)
{
    SCOPED(buffer) struct buffer blob = {0};
    bool found;
    assert_ok(derived_get(trace, key_of(index), &blob, &found));
    assert_int_equal(found, expected != NULL);
    assert_string_equal(buffer_string(&blob), expected ? expected : "");
}

static void save_one(const char *path, uint64_t index, const char *text)
{
    SCOPED(trace) struct trace *trace = open_path(path);
    put(trace, index, text);
    assert_ok(derived_save(trace));
}

TEST(thousands_of_blobs_are_read_before_and_after_saving_and_on_reopening)
{
    SCOPED(scratch_file) struct scratch_file file = sample_file();
    struct trace *trace = open_path(file.path);
    char text[256];
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < 3000; i++) {
            snprintf(text, sizeof(text), "%.*d", i % 200, i);
            (round ? assert_blob : put)(trace, i, text);
        }
        if (round == 1)
            assert_ok(derived_save(trace));
        if (round == 2) {
            trace_close(trace);
            trace = open_path(file.path);
        }
    }
    assert_true(trace->complete && derived_has(trace, key_of(2999)));
    assert_false(derived_has(trace, key_of(3000)));
    assert_false(derived_has(trace, (struct derived_key){"levels", 4, 0}));
    assert_false(derived_has(trace, (struct derived_key){"level", 3, 0}));
    assert_int_equal(count_readable(trace), COUNT_OF(sample_events));
    trace_close(trace);
}

TEST(two_savers_keep_each_others_blobs_and_the_later_replaces)
{
    SCOPED(scratch_file) struct scratch_file file = sample_file();
    SCOPED(trace) struct trace *slow = open_path(file.path);
    save_one(file.path, 1, "first");
    save_one(file.path, 2, "second");
    put(slow, 2, "again");
    assert_ok(derived_save(slow));
    SCOPED(trace) struct trace *trace = open_path(file.path);
    assert_blob(trace, 1, "first");
    assert_blob(trace, 2, "again");
    assert_blob(slow, 2, "again");
}

TEST(a_file_cut_anywhere_in_its_blobs_is_complete_and_takes_new_ones)
{
    SCOPED(scratch_file) struct scratch_file file = sample_file();
    size_t bare = size_of_file(&file);
    save_one(file.path, 1, "first");
    size_t with_first = size_of_file(&file);
    save_one(file.path, 2, "second");
    uint8_t bytes[4096];
    size_t size = pread(file.fd, bytes, sizeof(bytes), 0);
    assert_int_equal(size, size_of_file(&file));
    for (size_t cut = bare; cut < size; cut++) {
        SCOPED(scratch_file) struct scratch_file copy = scratch_file_new(bytes, cut);
        SCOPED(trace) struct trace *trace = open_path(copy.path);
        assert_true(trace->complete);
        save_one(copy.path, 3, "third");
        SCOPED(trace) struct trace *mended = open_path(copy.path);
        assert_blob(mended, 1, cut >= with_first ? "first" : NULL);
        assert_blob(mended, 2, NULL);
        assert_blob(mended, 3, "third");
    }
}

TEST(a_blob_belongs_to_its_files_in_their_order)
{
    SCOPED(scratch_file) struct scratch_file first = sample_file();
    SCOPED(scratch_file) struct scratch_file second = scratch_file_new(NULL, 0);
    assert_ok(trace_writer_close(writer_with_tracks(&second, 1)));
    const char *paths[] = {first.path, second.path, first.path};
    save_one(first.path, 1, "alone");
    for (int round = 0; round < 2; round++) {
        SCOPED(trace) struct trace *both = NULL;
        assert_ok(trace_open(paths, 2, &both));
        assert_blob(both, 1, round ? "together" : NULL);
        put(both, 1, "together");
        assert_ok(derived_save(both));
    }
    SCOPED(trace) struct trace *alone = open_path(first.path);
    SCOPED(trace) struct trace *swapped = NULL;
    assert_ok(trace_open(paths + 1, 2, &swapped));
    assert_blob(alone, 1, "alone");
    assert_blob(swapped, 1, NULL);
}

TEST(neither_a_copy_nor_a_part_has_the_blobs_of_the_whole)
{
    SCOPED(scratch_file) struct scratch_file file = sample_file();
    SCOPED(scratch_file) struct scratch_file copy = scratch_file_new(NULL, 0);
    save_one(file.path, 1, "whole");
    size_t size = size_of_file(&file);
    SCOPED(trace) struct trace *trace = open_path(file.path);
    struct trace_writer *writer = scratch_writer(&copy);
    assert_ok(trace_copy(trace, writer));
    assert_ok(trace_writer_close(writer));
    SCOPED(trace) struct trace *copied = open_path(copy.path);
    assert_int_equal(count_readable(copied), COUNT_OF(sample_events));
    assert_blob(copied, 1, NULL);

    assert_ok(trace_take_part(&trace, &(struct part_request){.ranks = "1"}));
    assert_blob(trace, 1, NULL);
    put(trace, 1, "part");
    assert_ok(derived_save(trace));
    assert_blob(trace, 1, "part");
    assert_int_equal(size_of_file(&file), size);
}

TEST(a_damaged_blob_is_absent)
{
    SCOPED(scratch_file) struct scratch_file file = sample_file();
    size_t bare = size_of_file(&file);
    save_one(file.path, 1, "first");
    assert_int_equal(pwrite(file.fd, "?", 1, bare + sizeof(struct chunk_header) + 4), 1);
    SCOPED(trace) struct trace *trace = open_path(file.path);
    assert_true(trace->complete);
    assert_blob(trace, 1, NULL);
}

TEST(an_unfinished_or_rewritten_file_is_left_alone)
{
    SCOPED(scratch_file) struct scratch_file file = sample_file();
    SCOPED(trace) struct trace *before = open_path(file.path);
    assert_int_equal(ftruncate(file.fd, size_of_file(&file) - 1), 0);
    size_t size = size_of_file(&file);
    save_one(file.path, 1, "first");
    put(before, 1, "first");
    SCOPED(error) struct error *error = derived_save(before);
    assert_true(error && strstr(error->message, "has changed"));
    assert_int_equal(size_of_file(&file), size);
}

TEST(a_full_disk_leaves_the_file_as_it_was_and_the_blob_in_memory)
{
    SCOPED(scratch_file) struct scratch_file file = sample_file();
    SCOPED(trace) struct trace *trace = open_path(file.path);
    size_t size = size_of_file(&file);
    put(trace, 1, "first");
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){size + 100, usual.rlim_max});
    SCOPED(error) struct error *error = derived_save(trace);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_non_null(error);
    assert_int_equal(size_of_file(&file), size);
    assert_blob(trace, 1, "first");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thousands_of_blobs_are_read_before_and_after_saving_and_on_reopening),
        cmocka_unit_test(two_savers_keep_each_others_blobs_and_the_later_replaces),
        cmocka_unit_test(a_file_cut_anywhere_in_its_blobs_is_complete_and_takes_new_ones),
        cmocka_unit_test(a_blob_belongs_to_its_files_in_their_order),
        cmocka_unit_test(neither_a_copy_nor_a_part_has_the_blobs_of_the_whole),
        cmocka_unit_test(a_damaged_blob_is_absent),
        cmocka_unit_test(an_unfinished_or_rewritten_file_is_left_alone),
        cmocka_unit_test(a_full_disk_leaves_the_file_as_it_was_and_the_blob_in_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
