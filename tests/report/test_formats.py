"""Each format as its reader meets it: a terminal, a Markdown parser, a browser."""

import html
import os
import pty
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from itcq.errors import ItcqError
from itcq.report import write_report
from itcq.report.document import Column, Grid, Paragraph, visible
from itcq.report.formats.markdown import render_markdown
from itcq.report.formats.text import render_text

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
TYPED = ["<script>x()</script>", "[red]a|b", "$x^$ *é*", "_漢字 &amp;"]
ODD = f"""
TYPED = {TYPED!r}

def run(cell, rng):
    if rng.random() < 0.08:
        raise ValueError(" ".join(TYPED) + " \\x1b[2J")
    return [{{"method": m, "estimate": rng.normal(), "se": 1, "truth": 0}} for m in TYPED[2:]]

def decide(results):
    checks = [Check(text, stats.Estimate(1, 0.1, 60), at_least=0) for text in TYPED]
    return [Finding("../up", TYPED[1], TYPED[0], checks)]

def draw(figure):
    ax = figure.subplots()
    ax.loglog([1, 1000], [1, 5])
    ax.set_title("bell \\a")

study = Study(
    "<script>[red]|$x$", grid(level=[*TYPED[:2], "\\x1b[2J"]), 20, 1, run,
    decide=decide, figures=lambda results: [Figure("own", draw, TYPED[0])],
)
"""
PLAIN = 'study = Study("s", grid(n=[1, 2]), 5, 1, lambda cell, rng: {"estimate": rng.normal(), "truth": 0})'
REPORT = """
import sys
from itcq.report import write_report
from itcq.store.database import Database
for format in sys.argv[1:]:
    write_report(Database("itcq.db"), ["s"], format=format)
assert "matplotlib" not in sys.modules
"""


def shown(page):
    """The text of HTML."""
    return html.unescape(re.sub("<[^>]*>", "", page.replace("<br>", "\n")))


def test_text_shows_what_was_typed_within_80_columns(bench):
    text = bench.init(ODD).work().report()
    for typed in (*TYPED, "<script>[red]|$x$", r"\x1b[2J"):
        assert typed in text
    assert "\x1b" not in text
    assert max(map(cell_len, text.splitlines())) <= 80


def test_markdown_shows_what_was_typed_with_its_figures_beside_it(bench):
    page = MARKDOWN.render(bench.init(ODD).work().report("md"))
    assert "<script" not in page
    for typed in (*TYPED, "<script>[red]|$x$"):
        assert typed in shown(page)
    files = [bench.folder / link for link in re.findall('<img src="([^"]*)"', page)]
    assert sorted(files) == sorted(bench.folder.glob("report-figures/*.svg"))
    texts = {
        file.stem.removeprefix("script-red-x-"): {*ElementTree.parse(file).getroot().itertext()}
        for file in files
    }
    kinds = [f"{kind}-{name}" for kind in ("nested-loop", "lollipop") for name in ("bias", "coverage")]
    assert set(texts) == {"checks-up", "own", "zip", *kinds}
    assert texts["checks-up"] >= set(TYPED)
    assert texts["lollipop-bias"] >= {*TYPED, r"\x1b[2J"}
    assert texts["nested-loop-bias"] >= set(TYPED[2:])
    assert texts["own"] >= {"10", "100", r"bell \x07"}


def test_a_browser_shows_what_was_typed_and_every_figure(bench, browser):
    source = bench.init(ODD).work().report("html")
    assert not re.search(r"https?:|<link|<script>x|src=|@import", source)
    browser.get((bench.folder / "report.html").as_uri())
    assert not browser.get_log("browser")  # Where a refused resource or a malformed path is reported.
    assert len(browser.find_elements("css selector", "figure > svg + figcaption")) == 7
    text = browser.find_element("tag name", "main").text
    for typed in (*TYPED, "<script>[red]|$x$"):
        assert typed in text
    levels = browser.find_element("css selector", ".view select").text.split("\n")
    assert levels == ["(all)", *TYPED[:2], r"\x1b[2J"]
    sections = ["Across", "Findings", "Design", "Performance", "Failures", "Amendments", "Provenance"]
    assert [heading.text.split()[0] for heading in browser.find_elements("tag name", "h2")] == sections
    assert text.index("Verdict:") < text.index("Across the cells")


@seeded
@given(st.text(r"ab1 .)_*`[]<>|$#~&\!-+=:;" + "\n\x1b", min_size=1).filter(str.strip))
def test_any_text_survives_markdown(text):
    page = MARKDOWN.render(render_markdown([Paragraph(text), Grid([Column("c", [text])])], {}))
    assert set(re.findall(r"<(\w+)", page)) <= {"p", "br", "table", "thead", "tbody", "tr", "th", "td"}
    parts = re.findall(r"<(?:p|td)\b[^>]*>(.*)</(?:p|td)>", page)
    assert list(map(shown, parts)) == [visible(text).strip()] * 2


@seeded
@given(
    st.lists(
        st.tuples(st.text("ab 漢\n\x1b", max_size=90), st.text("yz 字", max_size=90), st.booleans()),
        min_size=1,
    )
)
def test_any_table_fits_the_terminal_and_loses_nothing(columns):
    grid = Grid([Column(name, [entry], key=key) for name, entry, key in columns])
    text = render_text([grid], width=80, colour=False)
    assert max(map(cell_len, text.split("\n"))) <= 80
    assert all(text.count(letter) >= sum(entry.count(letter) for _, entry, _ in columns) for letter in "yz字")


@pytest.mark.parametrize(("no_colour", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_refused_and_the_verdict_again_at_the_end(bench, no_colour, coloured):
    bench.init(PLAIN).work()
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_colour}
    process = subprocess.Popen(
        [sys.executable, "-c", REPORT, "text"], cwd=bench.folder, stdout=terminal, env=environment
    )
    output = b""
    while output.count(b"only described") < 2:
        output += os.read(screen, 65536)
    assert process.wait() == 0
    os.close(screen), os.close(terminal)
    assert (b"\x1b[" in output) == coloured


def test_text_and_json_need_neither_matplotlib_nor_unicode(bench):
    bench.init(PLAIN).work()
    command = [sys.executable, "-c", REPORT, "text", "json"]
    output = subprocess.check_output(
        command, cwd=bench.folder, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert b"No verdict." in output
    assert b'{"studies":' in output


@pytest.mark.parametrize(("format", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_figures_can_be_saved_with_any_report(bench, format, start):
    bench.init(PLAIN).work().report("json", figures=bench.folder / "out", figure_format=format)
    files = sorted((bench.folder / "out").iterdir())
    assert [file.name for file in files] == [f"s-lollipop-bias.{format}", f"s-nested-loop-bias.{format}"]
    assert all(file.read_bytes().startswith(start) for file in files)


def test_the_same_results_give_the_same_page(bench):
    assert bench.init(PLAIN).work().report("html") == bench.report("html")


def test_a_table_or_figure_that_raises_fails_alone(bench):
    code = """
        def good(figure):
            figure.subplots()

        def figures(results):
            return [Figure("bad", lambda figure: 1 / 0), Figure("blank", print), Figure("good", good)]

        study = Study("s", [{}], 2, 1, lambda c, rng: {"x": 1}, tables=lambda r: r["typo"], figures=figures)
    """
    page = bench.init(code).work().report("html")
    assert "bad could not be drawn: ZeroDivisionError" in page
    assert "tables could not be made. KeyError: 'typo'" in shown(page)
    assert "left its figure empty" in page
    assert page.count("<svg") == 1
    assert "Means of the metrics" in page


def test_several_studies_lead_with_all_their_verdicts(bench):
    bench.init(PLAIN).work().init(PLAIN, pilot=True)
    top = bench.words().split("Design")[0]
    assert top.startswith("Verdicts")
    assert top.index("Final.") < top.index("s-pilot") < top.index("Pilot.")


def test_a_request_that_cannot_be_met_says_why(bench):
    bench.init(PLAIN).work()
    for options, message in [
        ({"format": "docx"}, "no format 'docx'"),
        ({"target_mcse": 0.01}, "has no pilot"),
        ({"output": bench.folder / "no" / "report.txt"}, "there is no folder"),
        ({"output": bench.folder}, "Is a directory"),
    ]:
        with pytest.raises(ItcqError, match=message):
            write_report(bench.db, ["s"], **options)
