"""The manual names what the program has, and its links lead somewhere."""

import re

import pytest

from tools.program import SOURCE_DIR

PAGE = (SOURCE_DIR / "doc/scanward.8").read_text()


def test_every_command_and_option_is_in_the_manual(scanward):
    usage = scanward("--help").stdout
    commands, options = re.findall(r"^  scanward (\w+)", usage, re.M), re.findall(r"--(\w+)", usage)

    assert set(commands) == set(re.findall(r"^\.It Cm (\w+)", PAGE, re.M))
    assert options and all(re.search(rf" -{option}\b", PAGE) for option in options)


def test_every_counter_is_in_the_manual_and_marked_if_it_is_reported():
    table = (SOURCE_DIR / "src/base/counters.h").read_text().split("#define COUNTERS(X)")[1]
    rows = re.findall(r'X\((\w+),[\s\\]*"[^"]*",[\s\\]*(NULL|")', table)
    section = PAGE.split(".Sh COUNTERS")[1].split(".Sh ")[0]

    assert rows
    assert re.findall(r"^\.It Sy (\w+)( No \*)?", section, re.M) == \
        [(name, "" if advice == "NULL" else " No *") for name, advice in rows]


def test_every_event_is_in_the_manual():
    events = re.findall(r'X\(\w+, "(\w+)"', (SOURCE_DIR / "src/base/event_type.h").read_text())
    section = PAGE.split(".Sh EVENTS")[1].split(".Sh ")[0]
    named = re.findall(r"^\.It Sy (\w+(?: , \w+)*)", section, re.M)

    assert set(" , ".join(named).split(" , ")) == {*events, "summary"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.M)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [SOURCE_DIR / "README", *sorted(SOURCE_DIR.glob("doc/*.md")),
                                  *sorted(SOURCE_DIR.glob("doc/*.[58]"))],
                         ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for link, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / link if link else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), f"{link}#{anchor}"
    for name in re.findall(r"^\.Pa (\w+\.md)", page.read_text(), re.M):
        assert (page.parent / name).exists(), name
