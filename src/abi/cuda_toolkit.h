// How the CUDA toolkit is laid out on disk.
#pragma once

#define CUDA_OLDEST_MAJOR 12
#define CUDA_NEWEST_MAJOR 13
#define CUDA_13_OLDEST_CAPABILITY 75 // Turing; Pascal and Volta end with CUDA 12

// clang-format off
/** These carry the toolkit's major version in their names. */
#define CUDA_TOOLKIT_LIBRARIES {"libcudart", "libcublas", "libnvrtc"}

/** From their folder to CUPTI's: as laid out by wheels, conda and NVIDIA's installers. */
#define CUDA_WAYS_TO_CUPTI \
    {".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64"}
// clang-format on
