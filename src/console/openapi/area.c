// PLACEHOLDER
#include "console/http/call.h"

const struct area openapi_area = {.endpoints = (const struct endpoint[]){{0}}};
