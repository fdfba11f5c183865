"""Prints HolisticTraceAnalysis's figures for each trace named. Runs in its own environment."""

import gc
import json
import logging
import os
import sys
import warnings

from hta.configs.parser_config import ParserConfig
from hta.trace_analysis import TraceAnalysis

os.environ["HTA_DISABLE_NS_ROUNDING"] = "1"
logging.disable(logging.CRITICAL)
warnings.simplefilter("ignore")
# These figures need no other arguments of events, and each would take a pass over the trace.
ParserConfig.set_default_cfg(ParserConfig(ParserConfig.get_minimum_args()))
gc.disable()  # each trace is parsed in a child, which inherits this and soon ends

for path in sys.argv[1:]:
    analysis = TraceAnalysis({0: path}, os.path.dirname(path), include_last_profiler_step=True)
    times = analysis.get_temporal_breakdown(visualize=False).iloc[0]
    overlap = analysis.get_comm_comp_overlap(visualize=False).iloc[0]
    figures = {
        "span_us": times["kernel_time(us)"],
        "idle_us": times["idle_time(us)"],
        "compute_us": times["compute_time(us)"],
        "overlap": overlap["comp_comm_overlap_pctg"] / 100,
    }
    print(json.dumps({key: float(value) for key, value in figures.items()}))
