// Finding what the job has loaded.
#pragma once

#include <stdbool.h>
#include <stddef.h>

/** Copies the path of the first loaded library whose file name starts with `prefix`. */
bool library_path(const char *prefix, char *path, size_t size);

/** A handle for dlsym, once that library has finished loading, or NULL. Loads nothing. */
void *library_find(const char *prefix);

/**
 * Keeps a listed library, known by its path and its dynamic section, loaded for good. Returns its
 * handle once it is relocated; NULL if it has been unloaded, even if its file is loaded elsewhere.
 */
void *library_keep(const char *path, const void *dynamic);

struct library_symbol {
    const char *name;
    void *slot; // address of the pointer to fill
};

/** Fills every slot that it can. Returns the name of the first missing symbol, or NULL. */
const char *library_resolve(void *library, const struct library_symbol *symbols, size_t count);
