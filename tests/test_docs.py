"""The manual's commands and queries run as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, wait_for

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE
    )


def test_the_quickstart(itcq):
    itcq.write("skew.py", *blocks("quickstart.md", "python"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = "".join(blocks("quickstart.md", "sh"))
    subprocess.run(["sh", "-ec", script], cwd=itcq.folder, env=os.environ | {"PATH": path}, check=True)
    report = itcq.report("skew")
    assert (report["tasks"]["done"], report["findings"][0]["outcome"]) == (3000, "fails")
    assert "<svg" in (itcq.folder / "skew.html").read_text()
    assert len((itcq.folder / "skew.csv").read_text().splitlines()) == 2001


def test_each_of_the_ten_queries_answers(either):
    body = """
        warnings.warn("careful")
        assert rng.random() < 0.8
        return {"method": "normal", "estimate": rng.normal(), "se": 1.0, "truth": 0.0}
    """
    either("init", either.study(body, name="skew", repeats=20))
    either.start("work", "--wait")
    wait_for(lambda: either.progress("skew")[:2] == (0, 0))
    queries = blocks("sql.md", "sql")
    assert len(queries) == 10
    for query in queries:
        assert either.rows(query), query


def test_the_views_have_the_documented_columns(either):
    either("init", either.study())
    page = (ROOT / "docs/sql.md").read_text()
    documented = re.findall(r"^\| `(\w+)` \| [^|]+ \| (.+) \|$", page, re.MULTILINE)
    assert len(documented) == 6
    for view, columns in documented:
        header = either("sql", f"SELECT * FROM {view} LIMIT 0", "--csv").stdout
        assert header.strip().split(",") == re.findall(r"`(\w+)`", columns)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)$", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
