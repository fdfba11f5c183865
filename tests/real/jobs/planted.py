"""Which fault a job has: the word in the file `fault` of its working directory."""

import os
from pathlib import Path

fault = "none"


def next_step(name="job"):
    """Says which fault the last step had, and takes up that of the next."""
    global fault
    os.write(1, f"{name} has {fault}\n".encode())
    fault = Path("fault").read_text()
