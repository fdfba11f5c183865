"""docs/internals/pitfalls.md answers each trouble with tests and benchmarks that exist."""

import re

from harness import ROOT

PAGE = (ROOT / "docs/internals/pitfalls.md").read_text()


def test_the_tests_that_it_names_exist():
    source = "".join(path.read_text() for path in (ROOT / "tests" / "e2e").glob("test_*.py"))
    named = set(re.findall(r"`(test_\w+)`", PAGE))
    assert named
    assert named - set(re.findall(r"^def (test_\w+)", source, re.M)) == set()


def test_the_benchmarks_that_it_names_exist():
    named = re.findall(r"`(bench/\S+)`", PAGE)
    assert named
    assert [path for path in named if not (ROOT / path).is_file()] == []
