"""What -t osrt adds to a call of libc, in nanoseconds. Needs a build with GPUTAP_TESTS."""

from __future__ import annotations

import subprocess
import tempfile

from measuring import BUILD

NEVER = "1000000000"


def measure(*options: str) -> list[float]:
    """A free lock and its release, then a short call."""
    with tempfile.TemporaryDirectory() as folder:
        prefix = [BUILD / "gputap", "profile", "-t", "osrt", "-o", f"{folder}/x.tap", *options]
        command = [*(prefix if options else []), BUILD / "bench" / "osrt_cost"]
        done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=True)
    return [float(word) for word in done.stdout.split()[:2]]


def main() -> None:
    alone = measure()
    timed = measure(f"--osrt-threshold={NEVER}")
    recorded = measure("--osrt-threshold=0", f"--osrt-backtrace-threshold={NEVER}")
    with_stack = measure("--osrt-threshold=0", "--osrt-backtrace-threshold=0")
    for name, base, under in [
        ("free lock and unlock", alone[0], timed[0]),
        ("call under the threshold", alone[1], timed[1]),
        ("recorded call", alone[1], recorded[1]),
        ("recorded with 35 frames", alone[1], with_stack[1]),
    ]:
        print(f"{name:26} {base:6.0f} ns alone, {under - base:+6.0f} ns ({under / base:.2f}x)")


if __name__ == "__main__":
    main()
