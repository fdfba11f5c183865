// PLACEHOLDER
#include "console/http/call.h"

const struct area store_area = {.endpoints = (const struct endpoint[]){{0}}};
