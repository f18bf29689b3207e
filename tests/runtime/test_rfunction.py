"""RFunction against real R."""

import math
import os
import signal
import struct
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import is_running

from itcq import Blocked, RFunction
from itcq.errors import Crashed, StudyError
from itcq.runtime.r.session import RError, RWarning
from itcq.study.reseeding import SeedWarning

pytestmark = pytest.mark.usefixtures("rscript")

EVALUATE = "one_rep <- function(cell, code, x) eval(parse(text = code))"


def rng(seed=0):
    return np.random.default_rng(seed)


def evaluator(function):
    return lambda code, cell=None, seed=0, **data: function(cell or {}, rng(seed), code=code, **data)


@pytest.fixture(scope="module")
def r(rscript, tmp_path_factory):
    """Evaluates R code as a task. The tests share one R process, as the tasks of a worker do."""
    path = tmp_path_factory.mktemp("r") / "model.R"
    path.write_text(EVALUATE)
    function = RFunction(path, "one_rep")
    yield evaluator(function)
    function.close()


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Writes model.R into the working directory, and gives its RFunction."""
    monkeypatch.chdir(tmp_path)

    def write(code=EVALUATE):
        (tmp_path / "model.R").write_text(code)
        return RFunction("model.R", "one_rep")

    return write


@pytest.mark.parametrize(
    ("code", "rows"),
    [
        ("list(x = 1.5, k = 2L, ok = TRUE, s = 'a')", [{"x": 1.5, "k": 2, "ok": True, "s": "a"}]),
        ("c(a = 1, b = -Inf)", [{"a": 1.0, "b": -math.inf}]),
        ("list(a = c(slope = 1), b = matrix(2), c = I(3))", [{"a": 1.0, "b": 2.0, "c": 3.0}]),
        (
            "data.frame(method = factor(c('b', 'a')), k = 1:2)",
            [{"method": "b", "k": 1}, {"method": "a", "k": 2}],
        ),
        ("list(list(method = 'a'), c(x = 1), data.frame(y = 2))", [{"method": "a"}, {"x": 1.0}, {"y": 2.0}]),
        ("list(a = list(x = 1), b = list(method = 'own'))", [{"method": "a", "x": 1.0}, {"method": "own"}]),
        ("list(a = NA, b = NA_integer_, c = NA_real_, d = NA_character_)", [dict.fromkeys("abcd")]),
        ("list(a = NaN, b = NULL, c = factor(NA), d = as.Date(NA))", [dict.fromkeys("abcd")]),
        ("list(a = 'NA', b = '', c = -.Machine$integer.max)", [{"a": "NA", "b": "", "c": 1 - 2**31}]),
        ("list(day = as.Date('2024-02-29'))", [{"day": "2024-02-29"}]),
        ("list(at = as.POSIXlt('2024-02-29 10:00', tz = 'Etc/GMT-2'))", [{"at": "2024-02-29T08:00:00Z"}]),
        ("list(`it's \"x\"` = iconv('é', 'UTF-8', 'latin1'))", [{'it\'s "x"': "é"}]),
        ("list(method = 'a', error = simpleError('no'))", [{"method": "a", "error": "no"}]),
        ("list(a = c(x = 1, y = 2))", [{"method": "a", "x": 1.0, "y": 2.0}]),
        ("list(truth = list(x = 1))", [{"method": "truth", "x": 1.0}]),
        (
            "list(a = simpleError('no'), b = NA)",
            [{"method": "a", "error": "no"}, {"method": "b", "error": "The method returned NA."}],
        ),
        ("list(error = simpleError('no'))", [{"error": "no"}]),
        ("list(a = simpleError('no'))", [{"method": "a", "error": "no"}]),
        ("rm(.Random.seed, envir = globalenv()); list(x = 1)", [{"x": 1.0}]),
        ("data.frame(x = numeric())", []),
        ("list()", []),
    ],
)
def test_what_r_returns_becomes_rows(r, code, rows):
    assert repr(r(code)) == repr(rows)  # As text, since 1 == 1.0 == True.


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("NULL", "returned NULL"),
        ("list(a = NULL, b = NULL)", "only NULLs"),
        ("list(estimate = c(a = 1, b = 2), se = c(a = 1, b = 2))", "'estimate' has 2 values"),
        ("list(result = list(x = 1), error = NULL)", "'result' is of class list"),
        ("list(simpleError('singular'), NULL)", "^singular"),
        ("tryCatch(stop('singular'), error = identity)", "^singular"),
        ("try(stop('singular'), silent = TRUE)", "^singular"),
        ("1:3", "unnamed integer"),
        ("list(1, 2)", "unnamed numeric"),
        ("list(a = 1, 2)", "needs a name"),
        ("list(a = 1, a = 2)", "two values named 'a'"),
        ("list(a = 1:2)", "'a' has 2 values"),
        ("list(a = numeric())", "'a' has 0 values"),
        ("data.frame(a = I(diag(2)))", "'a' has 4 values"),
        ("list(a = 1i)", "'a' is of class complex"),
        ("list(a = 1, b = list(c = 1))", "'b' is of class list"),
        ("list(fit = lm(dist ~ speed, cars))", "'fit' is of class lm"),
        ("list(a = structure(5e-324, class = 'integer64'))", "'a' is of class integer64"),
        ("c(method = 'a', estimate = pi)", "turns numbers into text"),
    ],
)
def test_a_value_that_is_not_rows_is_refused_with_the_cause(r, code, cause):
    with pytest.raises(RError, match=cause):
        r(code)


@pytest.mark.parametrize(
    ("failure", "error"),
    [
        ("NULL", "The method returned NULL."),
        ("c(NA, NA)", "The method returned NA."),
        ("try(stop('singular'), silent = TRUE)", "singular"),
        ("tryCatch(warning('singular'), warning = identity)", "singular"),
    ],
)
def test_a_method_fails_alone_however_its_error_was_caught(r, failure, error):
    rows = r(f"list(a = list(x = 1), b = {failure})")
    assert rows == [{"method": "a", "x": 1}, {"method": "b", "error": error}]
    for code in ("list(list(method = 'a'), {})", "list(m1 = list(method = 'a'), m2 = {})"):
        with pytest.warns(RWarning, match=error):
            assert r(code.format(failure)) == [{"method": "a"}]


def test_a_constant_seed_in_a_task_is_noticed_and_a_derived_one_is_not(model, recwarn):
    r = evaluator(model())
    for seed in (1, 2, 1):
        r("set.seed(sample.int(1e9, 1)); list(x = rnorm(1))", seed=seed)
    r("x <- rnorm(1); set.seed(1); list(x = x + rnorm(1))", seed=1)
    assert not recwarn
    with pytest.warns(SeedWarning, match=r"set\.seed"):
        r("x <- rnorm(1); set.seed(1); list(x = x + rnorm(1))", seed=2)


@given(x=st.floats(allow_nan=False))
def test_doubles_cross_exactly_both_ways(r, x):
    code = "list(x = cell$x, bits = paste(writeBin(cell$x, raw(), endian = 'big'), collapse = ''))"
    [row] = r(code, {"x": x})
    assert struct.pack(">d", row["x"]).hex() == row["bits"] == struct.pack(">d", x).hex()


@given(text=st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
def test_any_text_crosses_as_a_name_and_as_a_value(r, text):
    assert r("list(cell, list(n = nchar(cell[[1]])))", {text: text}) == [{text: text}, {"n": len(text)}]


def test_a_cell_is_a_named_list_whose_numbers_cannot_overflow(r):
    cell = {"n": 100_000, "on": False, "link": "logit", "none": None}
    assert r("lapply(cell, class)", cell) == [
        {"n": "numeric", "on": "logical", "link": "character", "none": "logical"}
    ]
    assert r("list(square = cell$n * cell$n)", cell) == [{"square": 1e10}]


@pytest.mark.parametrize(
    ("value", "in_r"),
    [
        (np.arange(3), "c(0, 1, 2)"),
        ([1.5, None, math.nan], "c(1.5, NA, NaN)"),
        (np.array([True, False]), "c(TRUE, FALSE)"),
        (np.arange(6).reshape(2, 3), "rbind(c(0, 1, 2), c(3, 4, 5))"),
        ({"a": 1, "b": {"c": ("x", None)}}, "list(a = 1, b = data.frame(c = c('x', NA)))"),
        ({"a": [1, 2], "b": [3]}, "list(a = c(1, 2), b = 3)"),
        (
            pd.DataFrame({"a": [1, 2], "b": ["x", None]}, index=[7, 3]),
            "data.frame(a = c(1, 2), b = c('x', NA))",
        ),
    ],
)
def test_further_data_reaches_r_under_its_name(r, value, in_r):
    assert r(f"list(same = identical(x, {in_r}))", x=value) == [{"same": True}]


@pytest.mark.parametrize("value", [2**53 + 1, "a\0b", [1, "a"], object()])
def test_data_that_r_would_alter_is_refused(r, value):
    with pytest.raises((TypeError, ValueError), match=r"^R cannot"):
        r("list(a = 1)", x=value)


def test_messages_larger_than_a_pipe_cross_whole(r):
    x = rng().normal(size=50_000)
    assert [row["x"] for row in r("data.frame(x = x)", x=x)] == x.tolist()


def test_a_tasks_draws_depend_on_its_stream_and_on_no_earlier_task(r):
    draw = "list(u = runif(1), z = rnorm(1), k = sample(1e6, 1), kind = toString(RNGkind()))"
    first = r(draw, seed=1)
    with pytest.warns(RWarning, match="Rounding"):
        r("RNGkind('Wichmann-Hill', 'Box-Muller', 'Rounding'); set.seed(1); list(z = rnorm(1))")
    assert r(draw, seed=1) == first != r(draw, seed=2)
    assert first[0]["kind"] == "Mersenne-Twister, Inversion, Rejection"


def test_the_whole_generator_state_comes_from_the_stream(r):
    state = [row["word"] for row in r("data.frame(word = .Random.seed[-(1:2)])", seed=5)]
    assert state == np.frombuffer(rng(5).bytes(624 * 4), ">i4").tolist()


def test_what_a_file_draws_while_loading_is_the_same_in_every_worker(model):
    code = "population <- rnorm(1); one_rep <- function(cell) list(x = population)"
    assert model(code)({}, rng(1)) == model(code)({}, rng(2))


def test_an_error_has_rs_message_and_call_stack_and_r_carries_on(model):
    function = model(
        "fit <- function(n) {\n  stop('singular: ', n)\n}\none_rep <- function(cell) {\n  fit(cell$n)\n}"
    )
    for n in (1, 2):
        with pytest.raises(RError) as caught:
            function({"n": n}, rng())
        assert str(caught.value) == f"singular: {n}"
    calls = [line.strip() for line in caught.value.__notes__[0].splitlines()[1:]]
    assert calls == ["one_rep(cell)", "model.R:5: fit(cell$n)", 'model.R:2: stop("singular: ", n)']


def test_endless_recursion_is_an_ordinary_error(r):
    with pytest.raises(RError, match=r"infinite recursion|stack"):
        r("f <- function() f(); f()")


def test_warnings_reach_python_once_each_even_from_a_task_that_fails(r):
    with pytest.warns(RWarning) as caught, pytest.raises(RError):
        r("for (i in 1:3) warning('again'); suppressWarnings(warning('no')); log(-1); stop('end')")
    assert [str(warning.message) for warning in caught] == ["again", "NaNs produced"]


def test_warnings_are_errors_when_the_file_asks_for_that(model):
    with pytest.raises(RError, match="NaNs produced"):
        model("options(warn = 2); one_rep <- function(cell) list(x = log(-1))")({}, rng())


def test_printing_reading_and_tidying_up_cannot_disturb_the_exchange(model, capfd):
    r = evaluator(model(f"rm(list = ls()); serialize <- file <- function(...) stop('masked'); {EVALUATE}"))
    noise = "cat('from cat\\n'); message('from message'); system('echo from the shell'); readLines('stdin')"
    assert r(f"{noise}; closeAllConnections(); sink(tempfile()); list(a = 1)") == [{"a": 1}]
    assert r("list(a = 2)") == [{"a": 2}]
    assert capfd.readouterr() == ("from cat\nfrom the shell\n", "from message\n")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("quit(status = 0)", "exited with status 0"),
        ("tools::pskill(Sys.getpid(), 11)", "killed by signal 11"),
    ],
)
def test_when_r_dies_the_task_crashes_and_the_next_has_a_new_r(r, code, cause):
    with pytest.raises(Crashed, match=cause):
        r(code)
    assert r("list(a = 1)") == [{"a": 1}]


def test_rs_death_is_noticed_while_a_process_that_it_started_lives_on(r, tmp_path):
    pid = tmp_path / "pid"
    with pytest.raises(Crashed, match="signal 9"):
        r("system(paste('sleep 500 & echo $! >', shQuote(x))); tools::pskill(Sys.getpid(), 9)", x=str(pid))
    os.kill(int(pid.read_text()), signal.SIGKILL)


def test_an_interrupted_tasks_answer_never_goes_to_the_next(r):
    with pytest.raises(KeyboardInterrupt):
        r("tools::pskill(x, tools::SIGINT); Sys.sleep(1); list(task = 1)", x=os.getpid())
    assert r("list(task = 2)") == [{"task": 2}]


def test_r_stays_in_the_workers_process_group_and_leaves_nothing_behind(model):
    function = model()
    [row] = evaluator(function)("list(pid = Sys.getpid(), folder = tempdir())")
    assert os.getpgid(row["pid"]) == os.getpgrp()
    function.close()
    assert not psutil.pid_exists(row["pid"])
    assert not os.access(row["folder"], os.F_OK)


def test_without_r_the_study_is_blocked(model, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(Blocked, match="Install R"):
        model().prepare()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("library(no.such)", r'install.packages\("no.such"\)'),
        ("x <- 1\none_rep <- function(cell) ]", r"(?s)could not load model.R.*:2:\d+: unexpected"),
        ("other <- function(cell) 1", "no function named one_rep"),
    ],
)
def test_a_file_that_does_not_load_blocks_the_study(model, code, cause):
    with pytest.raises(Blocked, match=cause):
        model(code).prepare()


@pytest.mark.filterwarnings("ignore::itcq.runtime.r.session.RWarning")
@pytest.mark.parametrize(
    "code",
    [
        "no.such::fit()",
        "tryCatch(no.such::fit(), error = function(e) list(error = e))",
        "require(no.such); fit()",
    ],
)
def test_a_package_found_missing_in_a_task_blocks_the_study(model, code):
    with pytest.raises(Blocked, match=r"package no\.such is missing"):
        evaluator(model())(code)


def test_prepare_gives_the_versions_of_r_and_of_the_packages_in_use(model, tmp_path):
    (tmp_path / "tiny").mkdir()
    (tmp_path / "tiny/DESCRIPTION").write_text("Package: tiny\nVersion: 1.2-3\n")
    (tmp_path / "tiny/NAMESPACE").touch()
    (library := tmp_path / "library").mkdir()
    install = ["R", "CMD", "INSTALL", "--no-test-load", "--no-docs", "-l", library, tmp_path / "tiny"]
    subprocess.run(install, check=True, capture_output=True)
    function = model(".libPaths('library'); one_rep <- function(cell) stats::sd(tiny::x)")
    versions = function.prepare()
    assert versions.pop("R") in subprocess.getoutput("Rscript --version")
    assert versions == {"R:tiny": "1.2-3"}


def test_the_files_are_all_that_are_sourced_by_a_literal_path(model, tmp_path):
    (tmp_path / "R").mkdir()
    code = {"R/a.R": "source('model.R'); source('b.R')", "R/b.R": "", "c.R": "", "R/d.R": "", "unused.R": ""}
    for name, text in code.items():
        (tmp_path / name).write_text(text)
    function = model("""
        source("R/a.R", chdir = TRUE)  # It's not source("unused.R")
        cat("# source('unused.R')"); base::source(local = TRUE, file = './c.R')
        source(file.path("R", "d.R"))
    """)
    assert function.files == [tmp_path / name for name in ("model.R", "R/a.R", "R/b.R", "c.R", "R/d.R")]


def test_the_folders_profile_runs_and_so_is_part_of_the_code(model, tmp_path):
    (tmp_path / ".Rprofile").write_text("options(mu = 3)\n")
    function = model("one_rep <- function(cell) list(mu = getOption('mu'))")
    assert function({}, rng()) == [{"mu": 3}]
    assert tmp_path / ".Rprofile" in function.files


def test_a_file_in_a_windows_code_page_gets_advice(model, tmp_path):
    (tmp_path / "words.R").write_text("word <- 'étude'", "cp1252")
    with pytest.raises(Blocked, match=r"Save words\.R as UTF-8"):
        model("source('words.R')").prepare()


def test_a_restart_never_loads_edited_code(model, tmp_path):
    function = model()
    function.prepare()
    function.close()
    (tmp_path / "model.R").write_text("one_rep <- function(cell) list(edited = TRUE)")
    with pytest.raises(Blocked, match="changed"):
        function({}, rng())


def test_a_missing_file_is_a_mistake_in_the_study(tmp_path):
    with pytest.raises(StudyError, match=r"nowhere\.R does not exist"):
        RFunction(tmp_path / "nowhere.R", "one_rep")


@pytest.mark.parametrize("locale", ["C", "en_US.UTF-8"])
def test_files_saved_on_windows_work_from_any_folder_and_locale(tmp_path, monkeypatch, locale):
    (folder := tmp_path / "mon étude 'x'").mkdir()
    (folder / "aide é.R").write_text("\ufeffword <- '試験é'", newline="\r\n")
    code = "\ufeffsource('aide é.R')\none_rep <- function(cell)\n"
    code += "list(word = word, n = nchar(word))"
    (folder / "my model.R").write_text(code, newline="\r\n")
    monkeypatch.setenv("LC_ALL", locale)
    monkeypatch.chdir(folder)
    function = RFunction("my model.R", "one_rep")
    monkeypatch.chdir(tmp_path)
    assert function({}, rng()) == [{"word": "試験é", "n": 3}]
    assert len(function.files) == 2


def test_importing_it_loads_no_heavy_library():
    code = "import sys; from itcq import RFunction; print({'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_worker_stores_what_goes_wrong_in_r_against_that_task_alone(itcq):
    model = """
        one_rep <- function(cell) {
          switch(cell$does,
            warn = warning("odd"), stop = stop("singular"), crash = quit(), print = print(cars),
            work = { start <- proc.time()[[1]]; while (proc.time()[[1]] < start + 0.3) sum(runif(1e4)) }
          )
          list(x = 1)
        }
    """
    itcq.write("model.R", model)
    cells = "grid(does=['warn', 'stop', 'crash', 'print', 'work'])"
    itcq("init", itcq.study(run="RFunction('model.R', 'one_rep')", cells=cells, repeats=1))
    itcq("work")
    errors = dict(itcq.rows("SELECT does, error FROM results_toy"))
    assert [errors[does] for does in ("warn", "print", "work", "stop")] == [None] * 3 + ["RError: singular"]
    assert "R exited with status 0" in errors["crash"]
    assert itcq.value("SELECT cpu_seconds FROM results_toy WHERE does = 'work'") > 0.25
    assert itcq.value("SELECT warnings FROM tasks WHERE cell LIKE '%warn%'") == "RWarning: odd"
    assert "one_rep(cell)" in itcq.value("SELECT traceback FROM failures WHERE error LIKE '%singular'")


def test_an_r_study_waits_for_r_replays_exactly_and_registers_what_it_sources(itcq, tmp_path):
    itcq.write("study/model.R", "source('draw.R'); one_rep <- function(cell) list(x = draw())")
    itcq.write("study/draw.R", "draw <- function() parallel::mclapply(1:2, rnorm)[[1]]")
    study = itcq.study(run="RFunction('model.R', 'one_rep')").rename(tmp_path / "study/toy.py")
    itcq("init", study, env={"PATH": ""})
    assert "Install R" in itcq("work", status=3, env={"PATH": ""}).stderr
    assert itcq.progress() == (10, 0, 0, 0)
    itcq("work")
    assert itcq.value("SELECT count(DISTINCT x) FROM results_toy") == 10
    assert "It matches" in itcq("replay", 7).stdout
    itcq.write("study/draw.R", "draw <- function() rnorm(1, 5)")
    assert "draw.R" in itcq("init", study, status=1).stderr


def test_a_timeout_ends_r(itcq):
    itcq.write("model.R", "write(Sys.getpid(), 'pids', append = TRUE); hang <- function(cell) Sys.sleep(500)")
    itcq("init", itcq.study(run="RFunction('model.R', 'hang')", cells="[{}]", repeats=1, timeout=0.3))
    itcq("work")
    assert "timeout" in itcq.value("SELECT error FROM results_toy").lower()
    assert not any(is_running(int(pid)) for pid in (itcq.folder / "pids").read_text().split())
