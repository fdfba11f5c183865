// Tokens, for admins. One who is limited to namespaces has to do only with tokens within them.
#pragma once

#include "console/http/call.h"

struct error *handle_tokens(struct call *call);
struct error *handle_token_create(struct call *call);
struct error *handle_token_revoke(struct call *call);
