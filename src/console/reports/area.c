// PLACEHOLDER
#include "console/http/call.h"

const struct area reports_area = {.endpoints = (const struct endpoint[]){{0}}};
