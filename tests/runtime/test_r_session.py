"""A task in R depends on no other task and no worker, and what R reads is registered.

Each test runs both as a study in R and through an `RFunction`.
"""

import multiprocessing
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from r_support import prepared, rows, run, tasks_of, write_study

from itcq import Blocked, RFunction
from itcq.errors import CodeUnavailable
from itcq.runtime.loading import describe, kept_locale, load_registered

pytestmark = pytest.mark.usefixtures("rscript")


def write_mixed(folder, code, repeats):
    (folder / "sim.R").write_text(code)
    path = folder / "mixed.py"
    path.write_text(
        "from itcq import RFunction, Study, grid\n"
        f"study = Study('sim', grid(n=[5, 9]), {repeats}, 1, RFunction('sim.R', 'one'))"
    )
    return path


@pytest.fixture(params=["R", "RFunction"])
def write(request, tmp_path):
    """Writes a study whose R code defines `one(cell)`, and gives its path."""

    def write(code, repeats=3):
        if request.param == "R":
            return write_study(tmp_path, code, run="one", repeats=repeats)
        return write_mixed(tmp_path, code, repeats)

    return write


def first_row(registered):
    with load_registered(registered) as runtime:
        runtime.prepare()
        return rows(run(runtime))[0]


def test_each_task_finds_the_session_as_loading_left_it(write):
    code = """
        writeLines("kept", from_loading <- tempfile())
        options(own = 1); Sys.setenv(OWN = "a", GONE = "b")
        one <- function(cell) {
          found <- list(
            sinks = sink.number() + sink.number("message"), devices = length(dev.list()), folder = getwd(),
            connections = nrow(showConnections()), files = length(dir(tempdir())),
            kept = readLines(from_loading), attached = length(search()),
            options = toString(c(getOption("own"), getOption("added"))), first = min("a", "B"),
            variables = toString(Sys.getenv(c("OWN", "GONE", "ADDED"))),
            hour = as.double(as.POSIXct("2020-01-01"))
          )
          library(splines); Sys.setenv(OWN = "c", ADDED = "d", TZ = "Asia/Tokyo"); Sys.unsetenv("GONE")
          if (cell$n == 9) closeAllConnections()
          sink(tempfile()); sink(file(tempfile(), "w"), type = "message"); textConnection("left open")
          dir.create(left <- tempfile()); setwd(left); pdf(NULL); attach(cars)
          options(own = 2, added = 3); Sys.setlocale("LC_COLLATE", "C")
          if (cell$n == 5) suppressWarnings(parallel::mclapply(1:2, function(i) quit(), mc.cores = 2))
          found
        }
    """
    with prepared(write(code)) as runtime:
        found = rows(run(runtime))
    assert found[0]["connections"] == 2  # These are itcq's own pipes.
    assert found == [found[0] | {"sinks": 2, "devices": 0, "files": 1, "kept": "kept", "options": "1"}] * 6


def test_a_file_and_a_connection_that_the_first_task_keeps_in_variables_serve_later_ones(write):
    code = """
        path <- log <- NULL
        one <- function(cell) {
          if (is.null(path)) log <<- file(path <<- tempfile(), "w")
          writeLines("task", log); flush(log)
          c(lines = length(readLines(path)))
        }
    """
    with prepared(write(code, repeats=2)) as runtime:
        assert rows(run(runtime)) == [{"lines": count} for count in (1, 2, 3, 4)]


@pytest.fixture(scope="module")
def library(rscript, tmp_path_factory):
    """It has the package tipper, which draws a number and sets an option as it loads."""
    source = tmp_path_factory.mktemp("source")
    (source / "DESCRIPTION").write_text("Package: tipper\nVersion: 1.2-3\n")
    (source / "NAMESPACE").touch()
    (source / "R").mkdir()
    (source / "R/a.R").write_text(".onLoad <- .onAttach <- function(...) options(tip = stats::runif(1) < 2)")
    library = tmp_path_factory.mktemp("library")
    install = [
        "R",
        "CMD",
        "INSTALL",
        "--no-test-load",
        "--no-docs",
        "--no-byte-compile",
        "-l",
        library,
        source,
    ]
    subprocess.run(install, check=True, capture_output=True)
    return library


def test_a_package_that_loads_during_a_task_leaves_its_stream_alone_and_is_recorded(write, library):
    code = "one <- function(cell) { library(tipper); c(x = runif(1), tip = getOption('tip')) }"
    with prepared(write(f".libPaths('{library}'); {code}")) as runtime:
        first = tasks_of(runtime)[:1]
        assert rows(run(runtime, first)) == rows(run(runtime, first))
        assert runtime.versions()["R:tipper"] == "1.2-3"


def test_a_missing_package_blocks_even_if_the_error_is_caught_but_may_be_asked_about(write):
    code = """
        one <- function(cell) tryCatch(error = function(e) c(x = NA), switch(cell$n - 4,
          c(x = sapply("absent", requireNamespace, quietly = TRUE)[[1]]), , , , USE
        ))
    """
    for use in ("absent::fit()", "library(absent)"):
        with prepared(write(code.replace("USE", use), repeats=1)) as runtime:
            asks, uses = tasks_of(runtime)
            assert rows(run(runtime, [asks])) == [{"x": False}]
            with pytest.raises(Blocked, match="package absent is missing"):
                run(runtime, [uses])


def test_a_task_may_source_only_what_is_registered(write, tmp_path):
    for name in ("5.R", "9.R"):
        (tmp_path / name).write_text("x <- 1")
    code = """
        never <- function() source("5.R")
        one <- function(cell) {
          try(source(paste0(cell$n, ".R"), local = TRUE))
          c(x = get("x", inherits = FALSE))
        }
    """
    with load_registered(describe(str(write(code, repeats=1)), pilot=False)) as runtime:
        runtime.prepare()
        known, unknown = tasks_of(runtime)
        with pytest.raises(Blocked, match=r"9\.R.*`files"):
            run(runtime, [unknown])
        assert rows(run(runtime, [known])) == [{"x": 1}]
        (tmp_path / "5.R").write_text("x <- 2")
        with pytest.raises(Blocked, match=r"5\.R changed"):
            run(runtime, [known])


def test_text_sorts_in_every_worker_as_it_does_for_the_author(write, monkeypatch):
    path = write("one <- function(cell) list(first = min('control', 'Treated'))")
    orders = {}
    for author, worker in [("C.UTF-8", "C"), ("C", "C.UTF-8")]:
        monkeypatch.setenv("LC_ALL", author)
        orders[author] = subprocess.getoutput("""Rscript -e 'cat(min("control", "Treated"))'""")
        registered = describe(str(path), pilot=False)
        monkeypatch.setenv("LC_ALL", worker)
        assert first_row(registered) == {"first": orders[author]}
    assert describe(str(path), pilot=False, locale=kept_locale(registered)).about == registered.about
    assert registered.about.locale == {"collation": "C", "dates": "C"}


def test_a_worker_that_cannot_read_dates_as_the_author_does_is_refused(write):
    registered = describe(str(write("one <- function(cell) c(x = 1)")), pilot=False)
    registered.about.locale["dates"] = "xx_XX.UTF-8"
    with pytest.raises((Blocked, CodeUnavailable), match=r"xx_XX\.UTF-8, a locale that this machine lacks"):
        first_row(registered)


KINDS = """
    RNGkind("L'Ecuyer-CMRG", "Box-Muller")
    one <- function(cell) list(kinds = toString(RNGkind()[1:2]), z = rnorm(1), first = min("a", "B"))
"""


def test_the_generator_that_the_file_chooses_is_used(write):
    with prepared(write(KINDS)) as runtime:
        found = rows(run(runtime))
        assert rows(run(runtime, tasks_of(runtime)[1:])) == found[1:]
    assert found[0]["kinds"] == "L'Ecuyer-CMRG, Box-Muller"
    assert len({row["z"] for row in found}) == 6


def test_a_study_from_the_first_release_keeps_its_order_its_generator_and_its_unlisted_files(tmp_path):
    (tmp_path / "unlisted.txt").touch()
    now = describe(str(write_mixed(tmp_path, f"readLines('unlisted.txt'); {KINDS}", 1)), pilot=False)
    del now.code.files["unlisted.txt"]
    row = first_row(replace(now, about=replace(now.about, locale={})))
    assert (row["kinds"], row["first"]) == ("Mersenne-Twister, Inversion", "B")


def test_the_files_that_loading_reads_are_registered_and_those_that_it_writes_are_not(write, tmp_path):
    (tmp_path / "R").mkdir()
    (tmp_path / "late.R").touch()
    files = {"R/a.R": "a <- 1", "k.csv": "k\n2\n", ".Renviron": "B=3\n", "renv.lock": "{}", "unused.csv": ""}
    for name, text in (files | {".Rprofile": "source(paste0('p', '.R'))\n", "p.R": "p <- 4"}).items():
        (tmp_path / name).write_text(text)
    code = """
        for (path in dir("R", full.names = TRUE)) source(path)
        k <- read.csv("k.csv")$k
        cached <- 5
        if (file.exists("cache.RData")) load("cache.RData") else save(cached, file = "cache.RData")
        cat("loaded\\n", file = "log.txt", append = TRUE); log <- readLines("log.txt")
        one <- function(cell) { source("late.R"); c(x = a + k + as.numeric(Sys.getenv("B")) + p + cached) }
    """
    registered = describe(str(write(code)), pilot=False)
    expected = {"sim.R", "R/a.R", "k.csv", ".Renviron", "renv.lock", ".Rprofile", "p.R", "cache.RData"}
    assert registered.code.files.keys() - {"mixed.py"} == {*expected, "late.R"}
    assert first_row(registered) == {"x": 15}
    (tmp_path / "R/b.R").write_text("a <- 2")
    with pytest.raises((Blocked, CodeUnavailable), match=r"b\.R"):
        first_row(registered)
    (tmp_path / "k.csv").write_text("k\n7\n")
    with pytest.raises(CodeUnavailable, match=r"file changed: k\.csv"):
        first_row(registered)


def test_an_edit_that_is_made_and_undone_while_r_loads_is_refused(write, tmp_path, monkeypatch):
    (tmp_path / "k.R").write_text("k <- 1\n")
    code = """
        edit <- function(k) if (nzchar(Sys.getenv("EDIT"))) system(paste0("echo 'k <- ", k, "' > k.R"))
        edit(2); Sys.sleep(0.02); source("k.R"); edit(1)
        one <- function(cell) c(k = k)
    """
    registered = describe(str(write(code)), pilot=False)
    monkeypatch.setenv("EDIT", "1")
    with pytest.raises((Blocked, CodeUnavailable), match=r"k\.R"):
        first_row(registered)


def draw(function, seed):
    return function({"seed": seed}, np.random.default_rng(seed))


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_one_function_answers_threads_and_the_processes_of_a_pool(tmp_path):
    (tmp_path / "sim.R").write_text("one <- function(cell) c(seed = cell$seed, x = runif(1))")
    function = RFunction(tmp_path / "sim.R", "one")
    expected = [draw(function, seed) for seed in range(40)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(draw, [function] * 40, range(40))) == expected
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert (
            pool.starmap(function, [({"seed": n}, np.random.default_rng(n)) for n in (0, 1)]) == expected[:2]
        )
    if (child := os.fork()) == 0:
        os._exit(int(draw(function, 3) != expected[3]))
    assert draw(function, 4) == expected[4]
    assert os.waitpid(child, 0)[1] == 0
