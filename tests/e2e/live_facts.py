"""Looking at running jobs from outside, and the facts that this comes to."""

import json

from harness import gputap, query_rows, wait_until


class Look:
    def __init__(self, jobs, duration="0"):
        pids = ",".join(str(job.pid) for job in jobs)
        options = ["-d", duration, "--no-probe", "--json", "-o", "look.tap", "-f"]
        done = gputap("diagnose", pids, *options, status=None)
        assert done.returncode in (0, 3), done.stderr
        self.report = json.loads(done.stdout)
        sql = "SELECT name, rank, args FROM events WHERE kind = 'mark' ORDER BY start_us"
        self.marks = query_rows("look.tap", sql)

    def facts(self, kind, rank=None, **wanted):
        marks = [m for m in self.marks if m["name"] == kind and rank in (None, m["rank"])]
        facts = [json.loads(mark["args"] or "{}") for mark in marks]
        return [fact for fact in facts if wanted.items() <= fact.items()]

    def gaps(self, subject):
        return [gap["reason"] for gap in self.facts("gap", subject=subject, matters=0)]


def look_until(jobs, is_whole, duration="0"):
    """On a busy machine an answer can come too late for one look."""
    return wait_until(lambda: is_whole(look := Look(jobs, duration)) and look, "a whole look")
