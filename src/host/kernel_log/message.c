#include "host/kernel_log/message.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/words.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define MOST_DIGITS 9

/** Accepts NULL, as pci_slot_parse does. */
static const char *take_number(const char *text, int32_t *out)
{
    size_t digits = text ? strspn(text, "0123456789") : 0;
    if (!digits || digits > MOST_DIGITS)
        return NULL;
    *out = strtol(text, NULL, 10);
    return text + digits;
}

const char *pci_slot_parse(const char *text, struct pci_slot *out)
{
    if (!text)
        return NULL;
    text += starts_with(text, "PCI:") ? 4 : 0;
    uint32_t parts[3];
    size_t count = 0;
    for (size_t digits;
         count < 3 && (digits = strspn(text + !!count, HEX_DIGITS)) && digits <= 8;) {
        parts[count] = strtoul(text + !!count, NULL, 16);
        text += digits + !!count;
        if (count++, *text != ':')
            break;
    }
    if (count < 2 || parts[count - 2] > 0xff || parts[count - 1] > 0x1f)
        return NULL;
    snprintf(out->text, sizeof(out->text), "%04x:%02x:%02x", count == 3 ? parts[0] : 0,
             parts[count - 2], parts[count - 1]);
    return text;
}

static const char *skip_comma(const char *text)
{
    return text + strspn(text, ", ");
}

/** "pid=12, name=python, ", of which old drivers give only the first part or nothing. */
static const char *take_process(const char *text, struct gpu_message *message)
{
    if (!starts_with(text, "pid="))
        return text;
    if (!take_number(text + 4 + (text[4] == '\''), &message->pid) || !message->pid)
        message->pid = -1;
    text = skip_comma(text + strcspn(text, ","));
    if (!starts_with(text, "name="))
        return text;
    size_t size = strcspn(text += 5, ",");
    if (strncmp(text, "<unknown>", size) != 0)
        snprintf(message->name, sizeof(message->name), "%.*s", (int)size, text);
    return skip_comma(text + size);
}

static enum fatality fatality_of(const char *text)
{
    return strcasestr(text, "nonfatal") || strcasestr(text, "non-fatal") ? FATALITY_NONFATAL
           : strcasestr(text, "fatal")                                   ? FATALITY_FATAL
                                                                         : FATALITY_UNSAID;
}

static bool parse_xid(const char *text, struct gpu_message *message)
{
    const char *address = text_after(text, "Xid (");
    const char *rest =
        take_number(text_after(pci_slot_parse(address, &message->pci), "): "), &message->code);
    if (!rest)
        return false;
    size_t before = address - text - strlen("Xid (");
    message->is_switch = before && text[before - 1] == 'S';
    message->detail = take_process(skip_comma(rest), message);
    message->fatality = fatality_of(message->detail);
    return true;
}

static bool parse_fabric_manager(const char *text, struct gpu_message *message)
{
    const char *detail = text_after(text, "detected NVSwitch ");
    const char *rest = take_number(text_after(detail, "fatal error "), &message->code);
    if (!pci_slot_parse(text_after(rest, "pci bus id "), &message->pci))
        return false;
    message->is_switch = message->is_echo = true;
    message->fatality = fatality_of(detail);
    message->detail = detail;
    return true;
}

static bool parse_off_the_bus(const char *text, struct gpu_message *message)
{
    message->pci = (struct pci_slot){""};
    if (strstr(text, "fallen off the bus and is not responding"))
        pci_slot_parse(text_after(text, "The NVIDIA GPU "), &message->pci);
    else if (!text_after(
                 pci_slot_parse(text_after(text, "NVRM: GPU at ") ?: text_after(text, "NVRM: GPU "),
                                &message->pci),
                 "has fallen off the bus"))
        return false;
    message->code = XID_OFF_THE_BUS;
    message->is_echo = true;
    message->detail = "GPU has fallen off the bus.";
    return true;
}

static enum message_type parse_news(const char *text, struct gpu_message *message)
{
    const char *rest = pci_slot_parse(text_after(text, "NVRM: GPU at "), &message->pci);
    if (rest && (message->detail = strstr(rest, "GPU-")))
        return MESSAGE_UUID;
    if (pci_slot_parse(text_after(text, "The NVIDIA GPU "), &message->pci))
        return MESSAGE_SUBJECT;
    if (text_after(pci_slot_parse(text_after(text, "pci "), &message->pci), ": [10de:"))
        return MESSAGE_NEW_DEVICE;
    return strstr(text, "NVRM: loading NVIDIA") || strstr(text, "Linux version ")
               ? MESSAGE_NEW_DRIVER
               : MESSAGE_OTHER;
}

bool gpu_message_may_be_in(const char *text)
{
    return strstr(text, "NV") || strstr(text, "Xid (") || strstr(text, "fallen off") ||
           strstr(text, "[10de:") || strstr(text, "Linux version ");
}

bool gpu_message_hides_xid(const char *text)
{
    struct gpu_message message = {0};
    const char *unread = parse_xid(text, &message) ? message.detail : text;
    const char *rest = text_after(unread, "NVRM: Xid");
    // A quotation mark follows in the command that found the lines.
    return strstr(unread, "Xid (PCI") || (rest && *rest != '"' && *rest != '\'');
}

struct gpu_message gpu_message_parse(const char *text)
{
    struct gpu_message message = {.type = MESSAGE_XID, .pid = -1};
    if (!parse_xid(text, &message) && !parse_fabric_manager(text, &message) &&
        !parse_off_the_bus(text, &message))
        message.type = parse_news(text, &message);
    return message;
}
