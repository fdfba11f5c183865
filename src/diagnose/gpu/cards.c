#include "diagnose/gpu/cards.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <string.h>

#include "base/proc.h"

#define DEVICES "/sys/bus/pci/devices/"

enum {
    VENDOR_NVIDIA = 0x10de,
    VENDOR_AMD = 0x1002
};
enum {
    CLASS_VGA = 0x0300,
    CLASS_3D = 0x0302,
    CLASS_DISPLAY = 0x0380,
    CLASS_ACCELERATOR = 0x1200
};

static int64_t read_number(const char *pci, const char *name)
{
    SCOPED(memory) char *text = proc_read(NULL, DEVICES "%s/%s", pci, name);
    return text ? strtoll(text, NULL, 0) : UNKNOWN;
}

static bool is_gpu(const char *pci, int64_t vendor, int64_t class)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), DEVICES "%s/physfn", pci);
    bool is_virtual_function = access(path, F_OK) == 0;
    return !is_virtual_function &&
           (class == CLASS_VGA || class == CLASS_3D ||
            (vendor == VENDOR_AMD && (class == CLASS_DISPLAY || class == CLASS_ACCELERATOR)));
}

void cards_find(struct cards *cards)
{
    __attribute__((cleanup(globfree))) glob_t folders = {0};
    if (glob(DEVICES "*", 0, NULL, &folders) != 0)
        return;
    for (size_t i = 0; i < folders.gl_pathc && cards->count < MAX_CARDS; i++) {
        const char *pci = folders.gl_pathv[i] + strlen(DEVICES);
        int64_t vendor = read_number(pci, "vendor");
        if (vendor != VENDOR_NVIDIA && vendor != VENDOR_AMD)
            continue;
        int64_t class = read_number(pci, "class") >> 8;
        if (!is_gpu(pci, vendor, class))
            continue;
        struct card *card = &cards->items[cards->count++];
        *card = (struct card){.model = read_number(pci, "device"),
                              .is_nvidia = vendor == VENDOR_NVIDIA,
                              .is_display = class == CLASS_VGA,
                              .slot_width = UNKNOWN,
                              .first = {UNKNOWN, UNKNOWN},
                              .last = {UNKNOWN, UNKNOWN}};
        snprintf(card->pci, sizeof(card->pci), "%s", pci);
        char driver[PATH_MAX];
        if (proc_link(driver, sizeof(driver), DEVICES "%s/driver", pci))
            snprintf(card->driver, sizeof(card->driver), "%.31s", basename(driver));
    }
}

bool card_is_passed_through(const struct card *card)
{
    return strstr(card->driver, "vfio") || !strcmp(card->driver, "pci-stub") ||
           !strcmp(card->driver, "pciback");
}

/** The files "vendor" and "revision" keep what the card said at boot. */
static bool reads_all_ones(const struct card *card)
{
    uint32_t header[3];
    SCOPED(fd) int fd = proc_open(O_RDONLY, DEVICES "%s/config", card->pci);
    return fd >= 0 && read(fd, header, sizeof(header)) == sizeof(header) &&
           (header[0] & header[1] & header[2]) == UINT32_MAX;
}

/** `access` heeds a container's device cgroup, and unlike `open` does not wake the GPU. */
static bool is_offered(const struct card *card)
{
    SCOPED(memory)
    char *text = proc_read(NULL, "/proc/driver/nvidia/gpus/%s/information", card->pci);
    if (!text)
        return false;
    const char *excluded = proc_field(text, "GPU Excluded");
    char path[64];
    snprintf(path, sizeof(path), "/dev/nvidia%d", (int)proc_number(text, "Device Minor", -1));
    return !(excluded && *excluded == 'Y') && access(path, R_OK | W_OK) == 0;
}

static int64_t read_aer_total(const struct card *card, const char *file, const char *key)
{
    SCOPED(memory) char *text = proc_read(NULL, DEVICES "%s/aer_dev_%s", card->pci, file);
    return text ? proc_number(text, key, UNKNOWN) : UNKNOWN;
}

static struct aer_counts read_card(struct card *card)
{
    scout_enter(&card->scout, "a read of its PCI configuration");
    card->is_off_bus |= reads_all_ones(card);
    int64_t fatal = read_aer_total(card, "fatal", "TOTAL_ERR_FATAL");
    int64_t others = known_sum(read_aer_total(card, "correctable", "TOTAL_ERR_COR"),
                               read_aer_total(card, "nonfatal", "TOTAL_ERR_NONFATAL"));
    return (struct aer_counts){known_sum(fatal, others), fatal};
}

static void survey_card(void *self)
{
    struct card *card = self;
    card->first = read_card(card);
    card->slot_width = read_number(card->pci, "../max_link_width");
    scout_enter(&card->scout, "a read of /proc/driver/nvidia");
    card->is_offered = is_offered(card);
    scout_await_recall(&card->scout);
    card->last = read_card(card);
}

void cards_start(struct cards *cards, struct scouts *scouts)
{
    for (struct card *card = cards->items; card < cards->items + cards->count; card++)
        if (!card_is_passed_through(card))
            scout_start(scouts, &card->scout, survey_card);
}
