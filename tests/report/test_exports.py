"""Results taken out exactly: into R, into a notebook, and into a pack."""

import json
import os
import random
import re
import resource
import shlex
import signal
import sqlite3
import subprocess
import sys
import warnings
import zipfile
from contextlib import closing

import numpy as np
import pytest
from r_support import write_study
from support import Itcq, wait_for

import itcq as api
from itcq.cli.data import export
from itcq.cli.pack import pack
from itcq.errors import ItcqError
from itcq.report.passwords import Passwords
from itcq.store.typed_results import typed_results

TYPES = """
    def method(data, cell, rng):
        if cell["sign"] == "=1" and cell["flag"]:
            raise ValueError("é")
        large = {"wide": 2**40, "huge": 2**62 + 1, "edge": -np.inf}
        return {"x": 0.1 + 0.2, "k": 3, "ok": True, "t": "NA", **large}

    cells = grid(sign=["none", "-ve", "=1"], flag=[True, False], n=[20], p=[0.400477566597125])
    study = Study("s", cells, 2, 1, compare(lambda cell, rng: 0, {"z": method, "a": method}))
"""


def test_r_reads_an_export_with_its_types_and_merges_it(bench, rscript, caplog):
    bench.init(TYPES).work()
    for name in ("s.rds", "s.csv"):
        export("s", bench.folder / name, str(bench.folder / "itcq.db"))
    assert "some text in sign now starts with an apostrophe" in caplog.text
    assert "FILE.rds" in caplog.text
    script = """
        d <- readRDS("s.rds"); ok <- is.na(d$error)
        cells <- expand.grid(sign = c("none", "-ve", "=1"), flag = c(TRUE, FALSE),
                             n = 20, p = 0.400477566597125)
        stopifnot(
          is.data.frame(d), nrow(merge(d, cells)) == 24, sum(ok) == 20,
          identical(levels(d$sign), c("none", "-ve", "=1")), identical(levels(d$method), c("z", "a")),
          is.logical(d$flag), is.integer(d$n), is.integer(d$rep), identical(d$ok, ifelse(ok, TRUE, NA)),
          identical(d$k, ifelse(ok, 3L, NA)), identical(d$x, ifelse(ok, 0.1 + 0.2, NA)),
          identical(d$wide, ifelse(ok, 2^40, NA)), d$huge[ok] == "4611686018427387905", d$edge[ok] == -Inf,
          identical(d$t, ifelse(ok, "NA", NA)), d$error[!ok] == "ValueError: \\u00e9"
        )
    """
    (bench.folder / "check.R").write_text(script)
    subprocess.run([rscript, "check.R"], cwd=bench.folder, check=True)
    with pytest.raises(ItcqError, match=r"cannot write \.dta"):
        export("s", bench.folder / "s.dta", str(bench.folder / "itcq.db"))


def test_a_number_and_the_same_text_stay_two_levels(bench):
    bench.init('study = Study("s", grid(k=[3, "3", "x", (1, 2)]), 1, 1, lambda cell, rng: {"y": 1})').work()
    levels = bench.db.read(lambda tx: typed_results(tx, "s")).k
    assert list(levels) == list(levels.cat.categories) == ["3", '"3"', "x", "[1,2]"]


@pytest.mark.parametrize("command", ["report s -o old.json", "export s -o old.rds", "table s -o old.docx"])
def test_an_old_file_stands_when_the_new_one_does_not_fit(bench, command):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (33_000, 33_000))

    code = (
        'study = Study("s", grid(n=range(60)), 60, 1, lambda c, rng: {"estimate": rng.normal(), "truth": 0})'
    )
    old = bench.init(code).work().folder / command.split()[-1]
    old.write_text("old")
    before = set(bench.folder.iterdir())
    ran = Itcq(bench.folder)(*command.split(), status=1, preexec_fn=limit_files)
    assert f"Cannot write {old}: File too large" in ran.stderr
    assert (old.read_text(), set(bench.folder.iterdir())) == ("old", before)


GENERATED = """
    import os, warnings
    from dataclasses import dataclass

    @dataclass
    class Trial:
        y: np.ndarray
        noise: float

    def generate(cell, rng):
        warnings.simplefilter("ignore")
        os.chdir("/")
        return Trial(rng.normal(cell["truth"], size=cell["n"]), np.random.random() / (cell["n"] - 3))

    methods = {"mean": lambda data, cell, rng: {"estimate": data.y.mean() + data.noise}}
    per_cell = lambda cell, rng: {"truth": rng.normal()}
    study = Study("s", grid(n=[3, 5]), 3, 1, compare(generate, methods), per_cell=per_cell)
"""


def test_a_notebook_gets_the_rows_the_measures_and_a_tasks_data_and_is_left_as_it_was(bench, monkeypatch):
    reported = bench.init(GENERATED).work().json()["tables"]["performance"]
    monkeypatch.setenv("ITCQ_DB", str(bench.folder / "itcq.db"))
    results = api.results("s")
    assert api.stats.proportion(results.estimate < 1e9) == (1, 0, 3)  # A failed rep is not a no.
    assert api.performance("s").bias.iloc[-1] == reported[-1]["bias"]

    def state():
        own = [m for m in sys.modules.values() if str(bench.folder) in str(vars(m).get("__file__"))]
        return os.getcwd(), np.random.get_state()[1].tolist(), random.getstate(), [*warnings.filters], own  # noqa: PTH109

    with pytest.raises(ItcqError, match="`generate` raised ZeroDivisionError"):
        api.task_data(results.task_id.iloc[0])
    before, row = state(), results.iloc[-1]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        data = api.task_data(row.task_id)
    assert data.y.mean() + data.noise == row.estimate
    assert state() == before


def test_data_that_cannot_be_made_again_are_not_passed_off_as_the_tasks(bench):
    code = """
        import time
        methods = {"m": lambda data, cell, rng: {"x": data}}
        study = Study("s", [{}], 1, 1, compare(lambda cell, rng: time.time(), methods))
    """
    with pytest.warns(UserWarning, match="not exactly the data"):
        api.task_data(1, bench.init(code).work().folder / "itcq.db")


R_STUDY = {
    "per_cell": "function(cell) list(truth = rnorm(1))",
    "generate": """function(cell) list(m = matrix(1:6, 2), named = c(a = 1, b = 2), trial = data.frame(
        id = seq_len(cell$n), y = rnorm(cell$n, cell$truth), arm = factor("b", c("b", "a")), seen = NA))""",
    "methods": "list(mean = function(data, cell) list(estimate = data$trial$y[2]))",
}


def test_a_study_in_r_goes_on_from_its_pack_and_gives_a_notebook_its_data(itcq, rscript):
    itcq("init", write_study(itcq.folder, **R_STUDY))
    there = unpacked(itcq, "sim")
    there("work", "-j", 1)
    row = api.results("sim", there.db).iloc[0]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        data = api.task_data(row.task_id, there.db)
    assert data["trial"].y[1] == row.estimate
    assert data["trial"].id.tolist() == [1, 2, 3, 4, 5]
    assert list(data["trial"].arm.cat.categories) == ["b", "a"]
    assert (data["m"].tolist(), data["named"]["b"]) == ([[1, 3, 5], [2, 4, 6]], 2)


def test_an_export_orders_the_levels_of_an_r_factor_as_the_study_does(itcq, rscript):
    cells = 'expand.grid(n = 5, sg = factor(c("+ve", "-ve", "\\u00e9"), c("\\u00e9", "-ve", "+ve")))'
    itcq("run", write_study(itcq.folder, **R_STUDY, cells=cells), "-j", 1)
    itcq("export", "sim", "-o", "sim.rds")
    check = f'd <- readRDS("sim.rds"); stopifnot(identical(unique(d$sg), {cells}$sg))'
    subprocess.run([rscript, "-e", check], cwd=itcq.folder, check=True)


def unpacked(command, name, *options):
    """The command in another folder, where the study's pack has been unzipped."""
    said = command("pack", name, "-o", "pack.zip", *options).stderr
    with zipfile.ZipFile(command.folder / "pack.zip") as archive:
        archive.extractall(command.folder / "elsewhere")
    there = Itcq(command.folder / "elsewhere")
    there.said = said
    return there


def everything_in(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def test_a_pack_made_while_workers_run_goes_on_elsewhere_and_holds_nothing_else(either):
    either.write("lab/shared/effect.py", "EFFECT = 2")
    either.write("lab/trial/sizes.txt", "3")
    top = "sys.path.insert(0, str(Path(__file__).parents[1] / 'shared'))\nfrom effect import EFFECT\n"
    body = """
        while cell["n"] == 2 and "HOLD" in os.environ:
            time.sleep(0.05)
        return {"estimate": rng.normal(EFFECT, SIZE), "truth": EFFECT}
    """
    file = either.study(body, top=top + "SIZE = int(Path('sizes.txt').read_text())")
    file = file.rename(either.folder / "lab/trial/toy.py")
    either("run", either.study("return {'confidential': 'unblinded'}", name="rival"), "-j", 1)
    if either.db.endswith(".db"):
        with closing(sqlite3.connect(either.db)) as connection:
            connection.execute("CREATE TABLE mine AS SELECT * FROM results_rival")
    either("init", file)
    worker = either.start("work", "-j", 1, env={"HOLD": "1"})
    wait_for(lambda: either.progress()[1] > 0)
    assert len(api.results("toy", either.db)) < 10
    there = unpacked(either, "toy")
    worker.kill()
    assert {"shared/effect.py", "trial/sizes.txt", "trial/toy.py"} <= set(there.said.split())
    for word in ("rival", "confidential", "unblinded", "postgresql://"):
        assert word.encode() not in everything_in(there.folder)
    assert there.progress()[1] == 0
    either("work", "-j", 1)
    (either.folder / "lab").rename(either.folder / "gone")
    there("work", "-j", 1)
    [task_id] = re.findall(r"itcq replay (\d+)", (there.folder / "README.txt").read_text())
    assert "It matches" in there("replay", task_id).stdout
    assert there.report()["code_unavailable"] is None
    assert there.export() == either.export()


def test_a_pack_has_the_registered_text_and_no_password(bench, caplog):
    (bench.folder / ".env").write_text("KEY=first-secret")
    (bench.folder / "link.py").write_text('URL = "postgresql://me:second-secret@db.example/x"')
    (bench.folder / "patients.csv").write_text("third-secret")
    code = """
        from link import URL
        def run(cell, rng):
            raise ValueError(URL)
        study = Study("s", [{}], 2, 1, run, files=[".env", "patients.csv"])
    """
    registered = bench.init(code).work().file.read_text()
    bench.file.write_text("# edited")
    with caplog.at_level("INFO", "itcq"):
        pack("s", bench.folder / "s.zip", ["patients.csv"], str(bench.folder / "itcq.db"))
    with zipfile.ZipFile(bench.folder / "s.zip") as archive:
        assert sorted(archive.namelist()) == ["README.txt", "itcq.db", "report.html", "study.py"]
        assert archive.read("study.py").decode() == registered
        assert not any(b"-secret" in archive.read(name) for name in archive.namelist())
    for line in (
        ".env, which often holds",
        "link.py, which holds a password",
        "patients.csv, which --without",
    ):
        assert f"Left out: {line}" in caplog.text


def test_a_pack_holds_no_earlier_data_and_no_file_that_it_does_not_list(bench):
    def write(name, text):
        (bench.folder / name).write_text("".join(f"# {text} {row}\n" for row in range(2000)))

    code = 'study = Study("s", [{}], 1, 1, lambda cell, rng: {"x": 1}, files=%r)'
    first, last = ["ipd.csv", "notes.R", "public.csv"], ["ipd2.csv", "public.csv"]
    for name in first:
        write(name, "private")
    bench.init(code % first).work()
    for name in first:
        write(name, "shareable" if name == "public.csv" else "private, corrected")
    bench.amend(code % first, "corrected")
    (bench.folder / "ipd.csv").rename(bench.folder / "ipd2.csv")
    bench.amend(code % last, "renamed").work()
    assert "private" in bench.report("html")
    pack("s", bench.folder / "s.zip", ["ipd2.csv"], str(bench.folder / "itcq.db"))
    with zipfile.ZipFile(bench.folder / "s.zip") as archive:
        assert [name for name in archive.namelist() if b"private" in archive.read(name)] == []
        assert b"shareable" in archive.read("public.csv")
        for line in (b"file changed: ipd.csv", b"-study = Study("):
            assert line in archive.read("report.html")


def test_a_pack_without_its_renviron_goes_on_as_its_readme_says(itcq, rscript):
    itcq.write(".Renviron", "TOKEN=abc\n")
    itcq("run", write_study(itcq.folder, **R_STUDY), "-j", 1)
    there = unpacked(itcq, "sim")
    [command] = re.findall(r"itcq (amend .*)", (there.folder / "README.txt").read_text())
    there(*shlex.split(command))
    assert there.export("sim") == itcq.export("sim")
    assert "It matches" in there("replay", 1).stdout


@pytest.mark.parametrize(
    "form",
    [
        'URL = "postgresql://me@lab:%s@h/db"  # me@example.org',
        "connect('postgresql://h/db?password=%s&user=me')",
        'connect("host=h user=u password=%s dbname=d")',
        'connect("password = %s")',
        "connect(\"host=h password='%s'\")",
        'dbConnect(driver, password = "%s")',
        "[lab]\nhost=h\npassword=%s\n",
    ],
)
def test_a_password_may_have_any_character(form, tmp_path):
    passwords, rng = Passwords("itcq.db"), random.Random(1)
    drawn = ["-".join(rng.choices("!#$%&*+,./:;<=>?@^_`{|}~é'\"", k=4)) + "x" for _ in range(200)]
    known = ["Tr0ub4dor&3", "Pa$$w0rd", "ab*cd", "p@ss", "$ecret", "$A@b", "{a}b", "it's", r"a\b", "1234"]
    for password in [*known, *(f"x{each}" for each in drawn)]:
        text = form % password
        assert passwords.blanked(text) == form % "***"
        assert json.loads(passwords.blanked(json.dumps([text, "a@b"])))[1] == "a@b"
        (tmp_path / "file").write_text(text)
        assert passwords.are_in(tmp_path / "file")
    for placeholder in ("{password}", "{os.environ['PW']}", "$PW", "${PW}", "%s", "***"):
        assert not passwords.are_among([form % placeholder])


def test_only_passwords_are_taken_for_passwords():
    passwords = Passwords("postgresql://me:correct%20horse@db/x")
    assert passwords.blanked("a://u:two words@h correct horse") == "a://u:***@h ***"
    for text in (
        "x[1:n]@w",
        "https://example.org:80/a@b",
        "see http://localhost:8787 or ask me@example.org",
        "f'http://{host}:{port}/a@b'",
        '"db://u:" + password + "@h"',
        'paste0("host=h password=", password, " user=u")',
        "connect(host=host, password=password)",
        'user = "me"\npassword = os.environ["PW"]',
        'dbConnect(user = "me", password = Sys.getenv("PW"))',
    ):
        assert passwords.blanked(text) == text


def test_results_that_hold_a_password_are_not_packed(bench):
    bench.init('study = Study("s", [{}], 1, 1, lambda cell, rng: {"url": "db://me:" + "secret@h"})').work()
    with pytest.raises(ItcqError, match="has a password in its cells or its results"):
        pack("s", bench.folder / "s.zip", None, str(bench.folder / "itcq.db"))
    assert not (bench.folder / "s.zip").exists()
