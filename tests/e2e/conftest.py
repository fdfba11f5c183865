import pytest
from harness import TRIED, Job


def pytest_collection_modifyitems(items):
    if TRIED:
        items[:] = [
            t for t in items if hasattr(t, "callspec") and TRIED in t.callspec.params.values()
        ]


@pytest.fixture
def start():
    """Starts jobs that are killed when the test ends."""
    jobs = []

    def start_job(*command, **options):
        jobs.append(Job(command, **options))
        return jobs[-1]

    yield start_job
    for job in jobs:
        job.kill()


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPUTAP_TMPDIR", str(tmp_path))  # so no test sees another's sessions
