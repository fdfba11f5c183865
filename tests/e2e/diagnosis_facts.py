"""The facts in the evidence that diagnose saves."""

import json
from collections import defaultdict

from harness import gputap, query_rows


def facts_of(*arguments, **options):
    """By kind. Each has its arguments, and its process's PID and rank as `of` and `of_rank`."""
    done = gputap("diagnose", *arguments, "-f", "-o", "facts.tap", status=None, **options)
    assert done.returncode in (0, 3), done.stderr
    query = "SELECT name, pid, rank, args FROM other_events WHERE kind = 'mark' ORDER BY id"
    facts = defaultdict(list)
    for row in query_rows("facts.tap", query):
        fact = {"of": row["pid"], "of_rank": row["rank"], **json.loads(row["args"] or "{}")}
        facts[row["name"]].append(fact)
    return facts


def fields(facts, *keys):
    return [tuple(map(fact.get, keys)) for fact in facts]
