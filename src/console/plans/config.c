#include "console/plans/config.h"

#include "base/bytes.h"
#include "base/words.h"
#include "console/task_spec.h"

#define LONGEST_NAME 63
#define DAY_S 86400

static const struct number {
    const char *name;
    double usual, least, most;
    bool is_whole;
} numbers[] = {
    {"rate_hz", 50, 1, 1000, true},
    {"gpu_overhead_percent", 1, 0, 100, false},
    {"slowdown_percent", 20, 1, 10000, false},
    {"silence_s", 30, 1, DAY_S, false},
    {"cooldown_s", 1800, 1, 7 * DAY_S, false},
    {"max_size_bytes", 1e10, 1e6, 1e13, true},
    {"max_age_s", 14 * DAY_S, 60, 365 * DAY_S, true},
    {"memory_limit_bytes", 300e6, 64e6, 2e9, true},
};

json_t *given_member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) || (json_is_string(value) && !json_string_length(value)) ? NULL
                                                                                        : value;
}

struct error *check_short_name(const char *field, const char *text)
{
    if (!text || strlen(text) > LONGEST_NAME)
        return error_new(ERROR_USAGE, "'%s' takes a name of up to %d characters, such as always-on",
                         field, LONGEST_NAME);
    return spec_check_name(field, text);
}

struct error *check_members(const json_t *given, const json_t *known)
{
    const char *key;
    json_t *value;
    SCOPED(buffer) struct buffer names = {0};
    json_object_foreach ((json_t *)known, key, value) {
        buffer_printf(&names, "%s%s", names.size ? ", " : "", key);
    }
    json_object_foreach ((json_t *)given, key, value) {
        if (!json_object_get(known, key) &&
            !is_listed(key, strlen(key), "created_us changed_us author plans effect"))
            return error_new(ERROR_USAGE, "there is no field '%s'; choose among %s", key,
                             buffer_string(&names));
    }
    return NULL;
}

static struct error *set(json_t *config, const char *key, json_t *value)
{
    return json_object_set_new(config, key, value) == 0 ? NULL : error_no_memory();
}

static struct error *read_number(const json_t *given, const struct number *number, json_t *config)
{
    const json_t *member = given_member(given, number->name);
    double value = member ? json_number_value(member) : number->usual;
    if ((member && !json_is_number(member)) || value < number->least || value > number->most ||
        (number->is_whole && value != (json_int_t)value))
        return error_new(ERROR_USAGE, "'%s' takes a %snumber from %.0f to %.0f", number->name,
                         number->is_whole ? "whole " : "", number->least, number->most);
    return set(config, number->name,
               value == (json_int_t)value ? json_integer((json_int_t)value) : json_real(value));
}

static struct error *read_triggers(const json_t *given, json_t *config)
{
    const json_t *list = given_member(given, "triggers");
    bool slow = !list, hang = !list, is_valid = !list || json_is_array(list);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i)) ?: "";
        if (strcmp(name, "slow") == 0)
            slow = true;
        else if (strcmp(name, "hang") == 0)
            hang = true;
        else
            is_valid = false;
    }
    if (!is_valid)
        return error_new(ERROR_USAGE,
                         "'triggers' takes a list of \"slow\", \"hang\", both or none");
    return set(config, "triggers",
               json_pack("[s* s*]", slow ? "slow" : NULL, hang ? "hang" : NULL));
}

static struct error *read_text(const json_t *given, const char *key, json_t *config)
{
    json_t *member = given_member(given, key);
    if (member && !json_is_string(member))
        return error_new(ERROR_USAGE, "'%s' takes a text, or null", key);
    return set(config, key, member ? json_copy(member) : json_null());
}

struct error *config_read(const json_t *given, json_t **out)
{
    SCOPED(json_t) json_t *config = json_object();
    struct error *error =
        check_short_name("name", json_text(given, "name")) ?: read_text(given, "name", config);
    for (size_t i = 0; i < COUNT_OF(numbers) && !error; i++)
        error = read_number(given, &numbers[i], config);
    if (error || (error = read_triggers(given, config)) ||
        (error = read_text(given, "job", config)) ||
        (error = read_text(given, "entry_module", config)) ||
        (error = read_text(given, "entry_function", config)) ||
        (error = check_members(given, config)) ||
        (json_text(config, "job") && (error = spec_check_job("job", json_text(config, "job")))) ||
        (error = spec_check_entry(json_text(config, "entry_module"),
                                  json_text(config, "entry_function"))))
        return error;
    *out = TAKE(config);
    return NULL;
}
