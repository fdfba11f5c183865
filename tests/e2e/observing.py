"""The stacks and facts in a diagnosis's evidence."""

import contextlib
import json
from collections import namedtuple
from pathlib import Path

import tap_spec
from harness import gputap, query_rows, wait_until

Frame = namedtuple("Frame", "name file line")
SAMPLE = 17


class Evidence:
    def __init__(self, *targets, duration=0, **options):
        self.path = Path("evidence.tap")
        targets = ",".join(map(str, targets))
        arguments = ("-d", duration, "--no-probe", "--json", "-f", "-o", self.path)
        done = gputap("diagnose", targets, *arguments, status=None, **options)
        assert done.returncode in (0, 3), done.stderr
        self.file = tap_spec.read(self.path)
        self.texts = ["", *(text for (text,) in self.file["text"])]

    def query(self, sql):
        return query_rows(self.path, sql)

    def facts(self, kind):
        sql = f"select pid, args from events where name = '{kind}' order by start_us"
        return [{"pid": row["pid"], **json.loads(row["args"] or "{}")} for row in self.query(sql)]

    def gaps(self, subject):
        return [gap for gap in self.facts("gap") if gap["subject"] == subject]

    def frames(self, stack):
        """Outermost first."""
        found = []
        while stack:
            symbol, stack = self.file["frame"][stack - 1]
            name, file, line, *_ = self.file["symbol"][symbol - 1]
            found.insert(0, Frame(self.texts[name], self.texts[file], line))
        return found

    def samples(self, thread):
        """Of the thread with that id or name."""
        tracks = {track[0] for track in self.file["track"] if thread in (track[3], track[5])}
        events = [e for e in self.file["event"] if e["kind"] == SAMPLE and e["track"] in tracks]
        return sorted(events, key=lambda event: event["start"])

    def closing(self, thread):
        """The arguments of its last sample, with `frames` and the `names` outside the kernel."""
        sample = self.samples(thread)[-1]
        frames = self.frames(sample["stack"])
        args = self.file["args"][sample["args"] - 1][0]
        return {
            **args,
            "frames": frames,
            "names": [frame.name for frame in frames if frame.file != "[kernel]"],
        }


def states(pid):
    """By thread name."""
    tasks = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/stat"))
    return {stat[stat.index("(") + 1 : stat.rindex(")")]: stat.rsplit(") ")[1][0] for stat in tasks}


def wait_in_kernel(pid, function, tid="*"):
    """Until a thread sleeps in a kernel function whose name has that part."""
    tasks = Path(f"/proc/{pid}/task")

    def sleeps_there():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a thread has ended
            return any(function in path.read_text() for path in tasks.glob(f"{tid}/wchan"))

    wait_until(sleeps_there, function)


def in_order(names, *parts):
    """Whether names that hold the parts come one after another."""
    rest = iter(names)
    return all(any(part in name for name in rest) for part in parts)
