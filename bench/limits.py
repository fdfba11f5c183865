"""Goes past each documented limit, under a cap on memory and CPU time: limits.py [TEXT]

docs/safety.md has the results. Exits with 1 unless each trial ends as its limit says. TEXT chooses
the trials whose names have it.
"""

from __future__ import annotations

import os
import sys
import tempfile
import traceback
from itertools import chain
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))

import limits_captures
import limits_console
import limits_diagnosis
import limits_imports
import limits_queues
import limits_services
import limits_traces
import limits_viewing
from limits_trial import Trial

AREAS = (
    limits_imports,
    limits_traces,
    limits_diagnosis,
    limits_captures,
    limits_viewing,
    limits_console,
    limits_queues,
    limits_services,
)


def holds(trial: Trial) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            outcome = trial.run()
        except Exception:
            print(f"{trial.name:54} FAILED: {traceback.format_exc(-2)}", flush=True)
            return False
    is_met = trial.expected in outcome.said
    verdict = "ok" if is_met else f"FAILED: not {trial.expected!r} but {outcome.said[-500:]!r}"
    print(f"{trial.name:54} {outcome.seconds:5.1f} s  {outcome.memory:14} {verdict}", flush=True)
    return is_met


def main(text: str = "") -> int:
    trials = chain.from_iterable(area.trials() for area in AREAS)
    results = [holds(trial) for trial in trials if text in trial.name]
    print(f"{sum(results)} of {len(results)} hold")
    return int(not results or not all(results))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
