// The far end of --ssh: runs a verb for the gputap at the other end of stdin and stdout.
#pragma once

#include "base/error.h"

struct error *ssh_serve(void);
