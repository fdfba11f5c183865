// For rules that judge each GPU or RDMA port by its counters. They make one finding of all.
#pragma once

#include "analysis/counters/gpu_metrics.h"
#include "analysis/counters/ports.h"
#include "analysis/rules/rule.h"

#define ALL_IS_WELL SEVERITY_BY_SHARE

// Unless all is well, a judge fills in `draft`, whose evidence goes on from the GPU's or port's
// name.
typedef enum severity gpu_judge(const struct gpu_metrics *gpu, struct finding *draft);
typedef enum severity port_judge(const struct ports *ports, const struct port_figures *port,
                                 struct finding *draft);

/** Leaves out the GPUs that are known not to be the job's. */
void judge_gpus(struct inquiry *inquiry, const struct rule *rule, gpu_judge *judge);
void judge_ports(struct inquiry *inquiry, const struct rule *rule, port_judge *judge);
