import contextlib

import pytest


@pytest.fixture(scope="class", autouse=True)
def in_scratch_folder(tmp_path_factory):
    """The tests of a class share a job, which reads its fault from there."""
    with contextlib.chdir(tmp_path_factory.mktemp("job")):
        yield
