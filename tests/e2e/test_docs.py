"""The manual's links lead somewhere, and its command lines are the program's."""

import functools
import re

from harness import ROOT, gputap

INDEX = ROOT / "docs" / "README.md"
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*ROOT.glob("*.md"), *MANUAL]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
# Where the job's own command line begins, or the next command.
NOT_GPUTAPS = re.compile(r" (python3?|torchrun|deepspeed|mpirun|ray|vllm|\./\S+|--|[#|&>]+) |;")
# These verbs' help leaves some options to another's.
BORROWS_FROM = {"start": "profile", "launch": "profile"}


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    """The file and the anchor of each link that stays in the project."""
    for target in re.findall(r"\]\(([^)\s:]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(path, anchor):
    return path.exists() and (not anchor or anchor in anchors(path))


def command_lines(page):
    """The verb and the arguments of each that is in a block or in backticks."""
    code = re.findall(r"`([^`]+)`", prose(page).replace("\n", " "))
    for language, block in FENCED.findall(page.read_text()):
        lines = block.splitlines()
        code += [line for line in lines if language != "console" or line.startswith("$ ")]
    for line in code:
        if "kubectl" in line or "helm" in line:  # where gputap names a namespace or a release
            continue
        for verb, rest in re.findall(r"(?=(?<![\w-])gputap ([a-z]+)\b(.*))", line):
            yield verb, NOT_GPUTAPS.split(rest + " ")[0]


@functools.cache
def help_words(verb):
    return set(re.findall(r"[\w-]+", gputap(verb, "--help").stdout))


def test_links_resolve():
    found = [(page.name, *link) for page in PAGES for link in links(page)]
    assert len(found) > len(PAGES)
    assert [link for link in found if not resolves(*link[1:])] == []


def test_pages_that_the_source_names_exist():
    named = {
        (file.name, ROOT / path, anchor)
        for folder in ("src", "bench", "scripts", "tests", "web/src", "deploy", "cmake", "package")
        for file in (ROOT / folder).rglob("*")
        if file.is_file() and file.suffix != ".pyc"
        for path, anchor in re.findall(
            r"(docs/[\w/-]+\.md)#?([\w-]*)", file.read_text(errors="replace")
        )
    }
    assert named
    assert [name for name in named if not resolves(*name[1:])] == []


def test_files_that_the_pages_name_exist():
    named = {
        path
        for page in PAGES
        for path in re.findall(
            r"(?<![\w/.-])(?:src|bench|scripts|tests|web|deploy|package)/[\w./*-]*\.[a-z]+\b",
            page.read_text(),
        )
    }
    assert len(named) > len(PAGES)
    assert [path for path in named if "WHAT" not in path and not any(ROOT.glob(path))] == []


def test_the_index_has_every_page():
    assert set(MANUAL) - {path for path, _ in links(INDEX)} == {INDEX}


def verbs():
    return set(re.findall(r"^  ([a-z]+) ", gputap("--help").stdout, re.M))


def test_every_command_is_listed():
    linked = re.findall(r"\[(`[^]]+)\]", (ROOT / "docs/reference/commands.md").read_text())
    assert set(re.findall(r"`(\w+)`", " ".join(linked))) == verbs()


def test_every_option_is_in_some_help():
    source = "".join(path.read_text() for path in (ROOT / "src" / "cli").rglob("*.c"))
    options = re.findall(r'\{FLAG_\w+, +"([a-z-]+)"', source)
    options += re.findall(r'\{"([a-z-]+)", \w+_argument', source)
    assert {"steps", "baseline"} <= set(options)
    documented = set().union(["--help"], *map(help_words, verbs()))
    assert [option for option in options if f"--{option}" not in documented] == []


def test_options_and_reports_are_in_the_help():
    unknown, checked = [], 0
    for page in PAGES:
        for verb, arguments in command_lines(page):
            named = re.findall(r"(?<!\S)(--?[a-z][\w-]*)", arguments)
            named += re.findall(r" -r ([a-z_]+)", arguments)
            checked += len(named)
            for word in named:
                if word not in help_words(verb) | help_words(BORROWS_FROM.get(verb, verb)):
                    unknown.append((page.name, verb, word))
    assert checked > len(PAGES)
    assert [entry for entry in unknown if entry[2] != "--help"] == []
