// The fast parser. A producer writes the same members in the same order with the same spacing, so
// the bytes between two values (a "gap") are learnt once, with the gaps that have followed them.
// One comparison then stands for skipping spaces, finding a key and looking it up.
#include <stdlib.h>

#include "import/chrome/members.h"

#define GAP_WORDS 6
#define GAP_SIZE (GAP_WORDS * sizeof(uint64_t))
#define MAX_SIBLINGS 16
#define MAX_GAPS 1536

_Static_assert(GAP_SIZE <= 64, "a comparison stays within the padding");

/** A node of a tree: the path to it is the members that came before it in its entry. */
struct gap {
    uint64_t words[GAP_WORDS], masks[GAP_WORDS];
    struct gap *follower; // the newest; the others are its siblings
    struct gap *sibling;
    uint32_t size, key_offset, key_size;
    enum field member;
};

struct entry_parser {
    struct gap root;
    struct gap unlearnt;
    size_t count;
    struct gap gaps[MAX_GAPS];
};

struct entry_parser *entry_parser_new(void)
{
    return calloc(1, sizeof(struct entry_parser));
}

static inline bool gap_matches(const struct gap *gap, const char *at)
{
    uint64_t difference = 0;
    for (size_t i = 0; i < 2; i++)
        difference |= (load_word(at + 8 * i) & gap->masks[i]) ^ gap->words[i];
    if (difference || gap->size <= 16)
        return !difference;
    for (size_t i = 2; i < GAP_WORDS; i++)
        difference |= (load_word(at + 8 * i) & gap->masks[i]) ^ gap->words[i];
    return !difference;
}

/** Reads the gap at `at` the long way. That of "args" ends before its brace. */
static bool read_gap(struct json_scan *scan, const char *at, bool is_first, bool in_args,
                     struct gap *gap)
{
    const char *next = json_skip_space(at + is_first);
    *gap = (struct gap){.member = MEMBER_NONE, .size = next + 1 - at};
    if (*next == '}')
        return true;
    if (!is_first && *next != ',')
        return false;
    struct json_value key;
    if (!(next = json_scan_key(scan, is_first ? next : json_skip_space(next + 1), &key)))
        return false;
    gap->member = in_args ? member_of_args(key) : member_of_entry(key);
    gap->size = next - at;
    gap->key_offset = key.at - at;
    gap->key_size = key.size;
    return true;
}

static struct gap *learn_gap(struct entry_parser *parser, struct gap *before, const char *at,
                             bool is_first, bool in_args, struct json_scan *scan)
{
    struct gap *gap = &parser->unlearnt;
    if (!read_gap(scan, at, is_first, in_args, gap))
        return NULL;
    size_t siblings = 0;
    for (const struct gap *other = before->follower; other; other = other->sibling)
        siblings++;
    if (before == gap || gap->size > GAP_SIZE || siblings == MAX_SIBLINGS ||
        parser->count == MAX_GAPS)
        return gap;
    gap = &parser->gaps[parser->count++];
    *gap = parser->unlearnt;
    memcpy(gap->words, at, gap->size);
    memset(gap->masks, 0xff, gap->size);
    gap->sibling = before->follower;
    return before->follower = gap;
}

static inline struct gap *guess_gap(struct gap *before, const char *at)
{
    for (struct gap *gap = before->follower; gap; gap = gap->sibling)
        if (gap_matches(gap, at))
            return gap;
    return NULL;
}

const char *entry_parse(struct entry_parser *parser, const char *at, const char *end,
                        struct entry *entry)
{
    entry_begin(entry, at, end);
    struct gap *before = &parser->root;
    for (bool is_first = true, in_args = false;;) {
        struct gap *gap = guess_gap(before, at);
        if (!gap && !(gap = learn_gap(parser, before, at, is_first, in_args, &entry->scan)))
            break;
        struct json_value key = {at + gap->key_offset, gap->key_size, JSON_TEXT};
        at += gap->size;
        before = gap;
        is_first = gap->member == MEMBER_ARGS;
        if (gap->member == MEMBER_NONE) {
            if (!in_args)
                return at;
            in_args = false;
        } else if (is_first) {
            if (*at != '{')
                break;
            in_args = true;
        } else {
            const char *after =
                json_scan_value(&entry->scan, at, entry_slot(entry, gap->member, key));
            if (!after)
                break;
            at = after;
        }
    }
    entry->scan.reached = MAX(entry->scan.reached, at);
    return NULL;
}
