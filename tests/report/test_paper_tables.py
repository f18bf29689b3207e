"""`itcq table`, from its numbers to the programs that read its files."""

import csv
import io
import math
import re
import shutil
import subprocess

import docx
import pytest

import itcq
from itcq.cli.table import table
from itcq.errors import ItcqError
from itcq.report.document import Column, Grid
from itcq.report.formats.latex import KNOWN, render_latex

TYPED = ["-ve", r"\input{x} 5% & $a_b^c$ #1", '[1]*~<a|b> "q" --', "β≥é"]
STUDY = f"""
    def run(cell, rng):
        if cell["n"] == 40 and rng.random() < 0.3:
            raise ValueError
        sd = 3 / cell["n"]
        return [
            {{"method": m, "estimand": e, "estimate": rng.normal(shift, sd), "se": 0.2, "truth": 0}}
            for m in ("b", "a") for e, shift in (("near", 0), ("far", 100))
        ]

    pooled = Check("bias", "bias", where={{"method": "a", "estimand": "far"}}, cells="pooled", at_least=0)
    cells = grid(level={TYPED!r}, n=[10, 40], p=[0.400477566597125])
    study = Study("s", cells, 20, 1, run, claims=[Claim("c", "Text.", [pooled])], min_complete=0.3)
"""


def make(bench, name, **options):
    table("s", output=bench.folder / name, db=str(bench.folder / "itcq.db"), **options)
    return bench.folder / name


def rows_of(bench, **options):
    return list(csv.DictReader(io.StringIO(make(bench, "t.csv", **options).read_text())))


def test_cells_count_equally_within_each_method_and_estimand_as_in_a_pooled_check(bench):
    [check] = bench.init(STUDY).work().json()["findings"][0]["checks"]
    cells = itcq.performance("s", bench.folder / "itcq.db")
    rows = rows_of(bench, by=["method"])
    assert [(row["estimand"], row["method"]) for row in rows] == [
        (e, m) for e in ("far", "near") for m in "ab"
    ]
    assert (float(rows[0]["bias"]), float(rows[0]["bias_mcse"])) == (check["estimate"], check["mcse"])
    for row in rows:
        own = cells[(cells.method == row["method"]) & (cells.estimand == row["estimand"])]
        assert own.n_reps.nunique() > 1
        assert float(row["mse"]) == pytest.approx(own.mse.mean(), rel=1e-14)
        assert float(row["mse_mcse"]) == pytest.approx(math.sqrt((own.mse_mcse**2).sum()) / 8, rel=1e-14)
        assert (float(row["mse_min"]), float(row["mse_max"])) == (own.mse.min(), own.mse.max())
        assert (int(row["n_reps"]), int(row["n_failed"])) == (own.n_reps.sum(), own.n_failed.sum())


def test_rows_are_selected_and_ordered_as_asked(bench):
    bench.init(STUDY).work()
    assert len(rows_of(bench)) == 32
    rows = rows_of(
        bench, by=["method,n"], measures=["coverage"], where=["estimand=near", "p=0.400", "level=-ve"]
    )
    assert [(row["method"], row["n"]) for row in rows] == [("a", "10"), ("a", "40"), ("b", "10"), ("b", "40")]
    assert list(rows[0])[-3:] == ["coverage", "coverage_mcse", "coverage_n"]


@pytest.mark.parametrize("name", ["t.md", "t.tex"])
def test_a_mean_that_lacks_a_cell_says_so(bench, name):
    code = """
        run = lambda cell, rng: {"method": "a", "estimate": 4 / cell["n"], "truth": 0}
        study = Study("s", grid(n=[0, 1, 2]), 5, 1, run)
    """
    [row] = rows_of(bench.init(code).work(), by=["method"])
    assert (row["bias"], row["bias_min"], row["bias_cells"]) == ("3.0", "2.0", "2")
    assert (row["n_cells"], row["n_reps"], row["n_failed"]) == ("3", "10", "5")
    text = make(bench, name, by=["method"]).read_text()
    assert "2 of 3 cells" in text
    assert "cannot be compared" in text


def test_a_method_that_never_gave_an_estimate_failed_in_every_rep(bench):
    code = """
        run = lambda cell, rng: [
            {"method": m, "estimate": e, "truth": 0, "k": 1} for m, e in [("a", rng.normal()), ("dead", None)]
        ]
        study = Study("s", grid(n=[1, 2]), 5, 1, run)
    """
    _, dead = rows_of(bench.init(code).work(), by=["method"])
    assert (dead["n_reps"], dead["n_failed"], dead["bias"]) == ("0", "10", "")
    _, dead = rows_of(bench, by=["method"], measures=["k"])
    assert (dead["n_reps"], dead["n_failed"]) == ("10", "0")


def test_the_range_of_a_constant_is_not_shown_to_the_last_bit(bench):
    code = 'study = Study("s", grid(n=[10, 40]), 35, 1, lambda cell, rng: {"x": cell["n"] ** -0.5})'
    assert "0.158 to 0.316 " in make(bench.init(code).work(), "t.md", by=["method"]).read_text()


VECTORS = """
    cells = grid(v=[(0.1234567891, 3), (0.5, 3)], n=[1, 2], p=[0.5])
    study = Study("s", cells, 3, 1, lambda cell, rng: {"estimate": cell["v"][0], "truth": 0})
"""


@pytest.mark.parametrize("level", ["[0.123,3]", "[0.123, 3]", "[0.1234567891,3]"])
def test_where_takes_a_vector_as_the_table_shows_it(bench, level):
    [row] = rows_of(bench.init(VECTORS).work(), by=["v"], where=[f"v={level}"])
    assert float(row["bias"]) == pytest.approx(0.1234567891)


def test_numeric_factors_are_numbers_in_a_notebook(bench):
    bench.init(VECTORS).work()
    frame = itcq.performance("s", bench.folder / "itcq.db")
    assert (frame.n.dtype, frame.p.dtype) == ("int64", "float64")


def test_a_factor_named_estimand_is_never_averaged_over(bench):
    code = 'study = Study("s", grid(estimand=["x", "y"], n=[1, 2]), 3, 1, lambda c, rng: {"z": rng.random()})'
    rows = rows_of(bench.init(code).work(), by=["method"])
    assert [(row["estimand"], row["n_cells"], row["z_n"]) for row in rows] == [
        ("x", "2", "6"),
        ("y", "2", "6"),
    ]


def test_a_metric_never_takes_the_place_of_a_count_or_an_mcse(bench):
    code = 'study = Study("s", [{}], 3, 1, lambda cell, rng: {"x": 1, "x_mcse": 5, "n_reps": 7})'
    [row] = rows_of(bench.init(code).work())
    assert [row[name] for name in ("x_mcse", "x_mcse (mean)", "n_reps", "n_reps (mean)")] == [
        "0.0",
        "5.0",
        "3",
        "7.0",
    ]


def test_a_table_of_an_unfinished_study_says_so(bench):
    assert "Provisional. 100 of 160" in make(bench.init(STUDY).work(100), "t.tex").read_text()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("t.xlsx", {}, "cannot write .xlsx"),
        ("t.csv", {"by": ["levle"]}, "Did you mean 'level'"),
        ("t.csv", {"measures": ["coverge"]}, "Did you mean 'coverage'"),
        ("t.csv", {"where": ["n=11"]}, "Did you mean 10"),
        ("t.csv", {"where": ["estimand=fra"]}, "no row has"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(bench, name, options, message):
    with pytest.raises(ItcqError, match=message):
        make(bench.init(STUDY).work(20), name, **options)
    assert not (bench.folder / name).exists()


def test_word_has_the_text_as_typed_and_numbers_rounded_by_their_mcse(bench):
    [exact, *_] = rows_of(bench.init(STUDY).work(), by=["level"], measures=["bias"])
    [written] = docx.Document(make(bench, "t.docx", by=["level"], measures=["bias"])).tables
    heading, *rows = ([cell.text for cell in row.cells] for row in written.rows)
    assert list(dict.fromkeys(row[heading.index("level")] for row in rows)) == TYPED
    estimate, mcse = re.fullmatch(r"(\S+) \((\S+)\)\n\S+ to \S+", rows[0][-1]).groups()
    assert 0.03 < float(exact["bias_mcse"]) < 0.095
    assert (estimate, mcse) == (f"{float(exact['bias']):.2f}", f"{float(exact['bias_mcse']):.2f}")


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"{missing} is not installed, and is too large for CI")


def text_of(pdf):
    return subprocess.check_output(["pdftotext", "-layout", pdf, "-"], text=True)


def compiled(path):
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", path.name]
    ran = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, errors="replace")
    assert ran.returncode == 0, ran.stdout[-1500:]
    assert "Overfull" not in ran.stdout
    return text_of(path.with_suffix(".pdf"))


@needs("pdflatex", "pdftotext")
def test_latex_compiles_alone_and_inside_a_paper(bench):
    short = make(bench.init(STUDY).work(), "short.tex", by=["level"], measures=["bias"])
    text = compiled(short).replace(" ", "")
    for typed in TYPED:
        assert typed.replace(" ", "") in text
    make(bench, "long.tex", measures=["bias,empirical_se,mse,model_se,relative_error,coverage,power"])
    signs = sorted(KNOWN | set("漢😀\x1b"))
    (bench.folder / "signs.tex").write_text(render_latex(Grid([Column("{sign}", signs)], caption="{%")))
    paper = bench.folder / "paper.tex"
    paper.write_text(
        r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{array,booktabs,longtable}"
        r"\setlength{\textwidth}{16cm}"
        r"\begin{document}\input{short}\input{long}\input{signs}The end.\end{document}"
    )
    text = compiled(paper)
    assert {*re.findall(r"Table (\d):", text)} == {"1", "2", "3"}
    assert "Continued." in text
    assert "<U+6F22>" in text
    assert "The end." in text


@needs("soffice", "pdftotext")
def test_libreoffice_opens_the_word_file(bench):
    file = make(bench.init(STUDY).work(), "t.docx", by=["level"], measures=["bias"])
    profile = f"-env:UserInstallation={(bench.folder / 'profile').as_uri()}"
    subprocess.run(
        ["soffice", profile, "--headless", "--convert-to", "pdf", file], cwd=bench.folder, check=True
    )
    text = text_of(file.with_suffix(".pdf"))
    assert all(typed in text for typed in TYPED)
