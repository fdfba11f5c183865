// The far end of --ssh: runs a verb for the gputap at the other end of stdin and stdout.
#pragma once

#include "base/error.h"

/** `become_verb` is called in a child, and exits. */
struct error *ssh_serve(void (*become_verb)(int argc, char **argv));
