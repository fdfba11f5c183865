"""What each source adds to a job's step, beside torch.profiler recording the same data.

docs/performance.md has the method. Exits with 1 if a source costs more than its peer.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

from measuring import BLOCK_STEPS, Job, ratio, ratio_of, show, summary_of
from profilers import Samples, time_round, under_gputap, under_peer

ENGINE = "engine"  # --engine torch, which is the peer itself and so has no target

# The options that give torch.profiler the same data; None where it has none. It always records
# operators, so gputap does too wherever the two are compared.
PEER_OPTIONS: dict[str, str | None] = {
    "steps": None,  # always marked, so part of every figure
    "shapes": "record_shapes",
    "flops": "record_shapes with_flops",
    "memory": "profile_memory with_stack",
    "snapshot": None,
    "nvtx": None,
    "comm": "record_shapes",
    "dcgm": None,
    "rdma": None,
    "net": None,
    "cpu": None,
    ENGINE: "",
}


def problem_of(source: str, trace: Path) -> str | None:
    summary = summary_of(trace)
    row = next(row for row in summary["sources"] if row["name"] == source)
    if row["status"] != "recorded":
        return str(row["reason"])
    return f"{summary['dropped']} events were dropped" if summary["dropped"] else None


def compare(job: Job, source: str, options: argparse.Namespace, steps: int, trace: Path) -> bool:
    peer = PEER_OPTIONS[source]
    beside = [] if peer is None else ["torch", "gpu"] if options.device == "cuda" else ["torch"]
    recorded, engine = ("torch", "torch") if source == ENGINE else (source, "auto")
    arguments = ("-t", ",".join([recorded, *beside]), "--engine", engine)
    ours, theirs = Samples(), Samples()
    for _ in range(options.rounds):
        time_round(job, steps, under_gputap(job, trace, *arguments), ours)
        if problem := problem_of(recorded, trace):
            print(f"  {source}: not measured: {problem}")
            return True
        if peer is not None:
            time_round(job, steps, under_peer(job, options=peer), theirs)
    added = median(ours.added)
    if peer is None:
        return show(source, f"{added:+.1%}", "-")
    if source == ENGINE:
        return show(source, f"{added:+.1%}", f"{median(theirs.added):+.1%}")
    figures = ratio_of(ours.added, theirs.added)
    target = f"ratio {ratio(figures)}, below 1"
    return show(source, f"{added:+.1%}", f"{median(theirs.added):+.1%}", target, figures[0] < 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has torch")
    parser.add_argument("-t", "--sources", default=",".join(PEER_OPTIONS))
    parser.add_argument("--job", choices=list(BLOCK_STEPS), action="append")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--rounds", type=int, default=60)
    options = parser.parse_args()
    sources = options.sources.split(",")
    if not set(sources) <= set(PEER_OPTIONS):
        parser.error(f"-t takes any of {', '.join(PEER_OPTIONS)}")
    met = True
    for kind in options.job or BLOCK_STEPS:
        job = Job(options.python, kind, options.device)
        print(f"{kind}-bound; {job.versions}")
        show("added to a step", "gputap", "torch.profiler")
        try:
            with tempfile.TemporaryDirectory() as folder:
                for source in sources:
                    met &= compare(job, source, options, BLOCK_STEPS[kind], Path(folder, "t.tap"))
        finally:
            job.close()
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
