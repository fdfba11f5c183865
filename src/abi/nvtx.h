// NVTX's interface for tools (nvtxDetail/nvtxTypes.h, nvtxImpl.h). tests/abi checks it against real
// headers.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NVTX_UNTRACKED (-2) // what a push or a pop returns with no tool
#define NVTX_CALLBACKS_TABLE 1
#define NVTX_TOOL_VARIABLE "NVTX_INJECTION64_PATH"

enum nvtx_module {
    NVTX_CORE = 1,
    NVTX_DOMAINS = 5,
};

enum nvtx_core_slot {
    NVTX_MARK_EX = 1,
    NVTX_MARK_A,
    NVTX_MARK_W,
    NVTX_START_EX,
    NVTX_START_A,
    NVTX_START_W,
    NVTX_END,
    NVTX_PUSH_EX,
    NVTX_PUSH_A,
    NVTX_PUSH_W,
    NVTX_POP,
};

enum nvtx_domain_slot {
    NVTX_DOMAIN_MARK = 1,
    NVTX_DOMAIN_START,
    NVTX_DOMAIN_END,
    NVTX_DOMAIN_PUSH,
    NVTX_DOMAIN_POP,
    NVTX_REGISTER_A = 10,
    NVTX_REGISTER_W,
    NVTX_CREATE_A,
    NVTX_CREATE_W,
    NVTX_INITIALIZE = 15,
};

enum nvtx_message_type {
    NVTX_ASCII = 1,
    NVTX_WIDE,
    NVTX_REGISTERED,
};

/** nvtxEventAttributes_t */
struct nvtx_attributes {
    uint16_t version, size;
    uint32_t unread[7];
    int32_t message_type;
    const void *message;
};

/** NvtxExportTableCallbacks */
struct nvtx_callbacks {
    size_t size;
    int (*get_slots)(int module, void ****slots, unsigned *count);
};

/** The start of nvtxGlobals_v3, of which each object that includes the header has its own. */
struct nvtx_globals {
    uint32_t state;
    struct nvtx_callbacks callbacks;
    size_t version_info_size;
    uint32_t version, reserved;
    void *set_version;
    void *slots[64];
    void **core_slots[2]; // NULL, then the address of the first slot
};

#define NVTX_HEADER_VERSION 3
#define NVTX_VERSION_INFO_SIZE 24
