"""scripts/check_includes.py, which the linters run."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT


@pytest.mark.parametrize(
    ("file", "header", "allowed"),
    [
        ("record/a.c", "trace/writer.h", True),
        ("trace/a.c", "record/pace.h", False),
        ("trace/a.c", "trace/../record/pace.h", False),
        ("probe/a.c", "wire/shared.h", True),
        ("probe/a.c", "base/map.h", False),
        ("record/a.c", "probe/stream.h", False),
        ("wire/a.c", "wire/shared.h", False),
        ("misc/a.c", "base/map.h", False),
    ],
)
def test_includes_follow_the_layout(file, header, allowed):
    path = Path("src", file)
    path.parent.mkdir(parents=True)
    path.write_text(f'#include "{header}"\n')
    check = [sys.executable, ROOT / "scripts" / "check_includes.py", "src"]
    assert (subprocess.run(check).returncode == 0) == allowed
