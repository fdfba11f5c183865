"""Checks that each folder of src/ includes only the folders above it: check_includes.py SRC"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ORDER = [
    *("base", "abi", "wire", "probe", "trace", "import", "analysis", "export", "process"),
    *("host", "record", "diagnose", "watch", "server", "console", "agent", "cli"),
]
HEADERS_ONLY = {"abi", "wire"}


def allowed_in(folder: str) -> set[str]:
    if folder == "probe":
        return {"abi", "wire", "probe"}
    # The probe's code exists only inside the job.
    return set(ORDER[: ORDER.index(folder) + 1]) - {"probe"}


def breaches(source: Path) -> Iterator[str]:
    for path in sorted(source.rglob("*.[ch]")):
        folder = path.relative_to(source).parts[0]
        if folder not in ORDER:
            yield f"{path}: src/{folder} is not in the layout"
            continue
        if folder in HEADERS_ONLY and path.suffix == ".c":
            yield f"{path}: src/{folder} holds headers alone"
        for quote, header in re.findall(r'^\s*#\s*include ([<"])(.+?)[>"]', path.read_text(), re.M):
            ours = quote == '"' or (source / header).exists()
            if ours and (".." in header or header.split("/")[0] not in allowed_in(folder)):
                yield f"{path}: src/{folder} may not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(breaches(Path(sys.argv[1]))) or None)
