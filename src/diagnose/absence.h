// The evidence of a host that was not examined, so that the verdict on the others is not 'healthy'.
#pragma once

#include "base/error.h"

/** Takes over `fd`, which `path` names in errors. */
struct error *absence_write(int fd, const char *path, const char *host, const char *reason);
