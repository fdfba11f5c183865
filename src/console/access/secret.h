// The secrets of tokens and sessions. They are random, so a fast hash is enough to store them.
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define SECRET_SIZE 72
#define HASH_SIZE 65
#define SECRET_RULE "16 to 256 letters, digits and -._~+/="

struct error *secret_new(char secret[SECRET_SIZE]);

/** Whether it follows SECRET_RULE. */
bool secret_is_valid(const char *secret);

/** SHA-256, in hex. */
void secret_hash(const char *secret, char hash[HASH_SIZE]);
