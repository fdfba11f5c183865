// PLACEHOLDER
#include "console/http/call.h"

const struct area plans_area = {.endpoints = (const struct endpoint[]){{0}}};
