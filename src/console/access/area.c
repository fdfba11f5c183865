// PLACEHOLDER
#include "console/http/call.h"

const struct area access_area = {.endpoints = (const struct endpoint[]){{0}}};
