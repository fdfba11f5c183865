// PLACEHOLDER
#include "console/http/call.h"

const struct area fleet_area = {.endpoints = (const struct endpoint[]){{0}}};
