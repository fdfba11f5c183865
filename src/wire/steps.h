// The marks from which the recorder works out steps and their losses, in one stream.
#pragma once

#include "wire/record.h"

enum {
    WIRE_STEP_ENTRY = WIRE_STEP_FIRST,
    WIRE_STEP_UPDATE,
    WIRE_STEP_BACKWARD,
    WIRE_STEP_VALUE,
    // These three belong to the next update or entry that ends.
    WIRE_STEP_UPDATE_RANGE,  // wire_record; the end of one of torch's ranges around an update
    WIRE_STEP_GRADIENT_NORM, // wire_record; id: the serial number of its value
    WIRE_STEP_BATCH,
    WIRE_STEP_ORIGIN, // wire_instant; where the first step starts, in a job seen from its start
};

/** One call of a function that is a step. id: its name */
struct wire_step_entry {
    struct wire_record head;
    int64_t start, end;
};

enum wire_entry_flag {
    WIRE_ENTRY_CONTINUES = 1, // the second half of the step before it
    WIRE_ENTRY_MAY_CONTINUE = 2,
};

/** The end of an optimizer's update. id: the function's name */
struct wire_step_update {
    struct wire_record head;
    int64_t time;
    uint64_t optimizer;
};

enum wire_update_flag {
    WIRE_UPDATE_LOOPED = 1,    // called from earlier in the program than the update before it
    WIRE_UPDATE_BY_SCALER = 2, // through GradScaler
    WIRE_UPDATE_BY_RANGE = 4,  // seen by the torch hook alone
};

/** The start of a backward pass, whose loss is the sum of some values. id: why it has none */
struct wire_step_backward {
    struct wire_record head;
    int64_t time;
    uint32_t first_value, value_count;
};

#define WIRE_MAX_LOSS_TERMS 16

enum wire_backward_flag {
    WIRE_BACKWARD_SAW_SCALING = 1,
};

/** A scalar, which may arrive long after the backward pass that names it. id: its serial number */
struct wire_step_value {
    struct wire_record head;
    double value;
};

/** Either may be -1. */
struct wire_step_batch {
    struct wire_record head;
    int32_t tokens, requests;
};
