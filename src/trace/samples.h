// What writers and readers of a capture's stack samples share. Stored in files.
#pragma once

#define SOURCE_NAME_CPU_SAMPLES "cpu_samples"
#define SOURCE_NAME_PYTHON_SAMPLES "python_samples"

// Arguments of a sample, each 1 if present.
#define SAMPLE_BY_WALL_CLOCK "wall_clock" // it stands for time that passed, not for CPU time
#define SAMPLE_IDLE "idle"                // of a helper thread that has not run lately
