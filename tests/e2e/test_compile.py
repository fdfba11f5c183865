"""torch.compile does not notice a capture."""

import pytest
from capturing import is_run_within, printed_losses, recording
from harness import WORKLOADS, gputap, python, stats, torches


def compilations(job):
    job.expect_fresh("loss")
    job.send("report")
    return job.expect("compiled")


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("torch", "arguments"),
    [
        *((torch, ["aot_eager"]) for torch in torches("torch-oldest")),
        ("torch-system", ["aot_eager", "compiled-update"]),
        ("torch-newest", ["aot_eager", "compiled-update"]),
        ("torch-newest", ["inductor"]),
    ],
)
def test_no_recompilation_or_graph_break_and_steps_are_found(start, tmp_path, torch, arguments):
    def start_job():
        settings = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        # Inductor would try each set of vector instructions in a process that imports torch.
        settings["TORCHINDUCTOR_VEC_ISA_OK"] = "1"
        job = start(python(torch), WORKLOADS / "compiled.py", *arguments, env=settings)
        job.expect("ready")
        return job

    job = start_job()
    with recording(job.pid, "-t", "gpu,pystack,flops"):
        job.send("compile")
        for _ in range(5):
            job.expect("loss")
    assert len(stats("trace.tap", "steps")) >= 3
    gputap("attach", job.pid, "--steps", 3, "-o", "later.tap")
    with_captures = compilations(job)
    assert is_run_within([s["loss"] for s in stats("later.tap", "steps")], printed_losses(job))
    assert len(stats("later.tap", "steps")) == 3
    job.kill()

    alone = start_job()
    alone.send("compile")
    for _ in range(10):
        alone.expect("loss")
    assert compilations(alone) == with_captures
    assert printed_losses(alone)[:10] == printed_losses(job)[:10]
