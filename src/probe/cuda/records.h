// Copying CUPTI's records into the gpu stream. One thread at a time.
#pragma once

#include <stdbool.h>
#include <stdint.h>

void records_begin(void);

/** After a survey that came later than the beginning. */
void records_write_devices(void);

/** Call with the kinds enabled. Asks CUPTI to leave out the calls that we would discard. */
void records_mute_calls(void);

/** Writes a wire_gpu_switch. */
void records_switch(bool on, int64_t time, int64_t cost);

/** From now on, calls made after `time`, and the work that they launch, are left out. */
void records_close_window(int64_t time);

/** Work whose launch was left out may then be written; the recorder has no place for it. */
void records_reopen_window(void);

/** Empties the buffers that CUPTI has returned. */
void records_drain(void);

/** Whether kernels were launched, and not one has had a record. */
bool records_lack_kernels(void);

/** Whether the window's last launch has run, and none of its work has arrived for `quiet` ns. */
bool records_caught_up(int64_t quiet);
