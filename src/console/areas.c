#include "console/console.h"

const struct area *const console_areas[] = {&access_area, &store_area,   &fleet_area, &reports_area,
                                            &plans_area,  &openapi_area, NULL};
