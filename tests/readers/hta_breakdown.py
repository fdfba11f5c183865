"""Prints HolisticTraceAnalysis's time breakdown and overlap of each folder, as a line of JSON."""

import json
import sys

from hta.trace_analysis import TraceAnalysis

for folder in sys.argv[1:]:
    analysis = TraceAnalysis(trace_dir=folder)
    breakdown = analysis.get_temporal_breakdown(visualize=False)
    overlap = analysis.get_comm_comp_overlap(visualize=False)
    rows = breakdown.merge(overlap, on="rank").sort_values("rank").to_json(orient="records")
    print("figures", json.dumps(json.loads(rows)))
