"""A study in R from the command line, on every back end."""

import json
import os
import signal
import statistics
import subprocess
from contextlib import closing
from functools import partial

import pytest
from cluster.machines import DaskCluster
from r_support import write_study
from support import Itcq, wait_for

from itcq import conda_environment
from itcq.store import Database
from itcq.store.studies import registration

pytestmark = pytest.mark.usefixtures("rscript")

# With CRASH set, R dies the first time that it meets about one data set in twenty.
TOP = """
boot <- function(data, cell) {
  mark <- file.path(Sys.getenv("CRASH"), data[1])
  if (nzchar(Sys.getenv("CRASH")) && data[1] > 1.6 && !file.exists(mark) && file.create(mark)) {
    tools::pskill(Sys.getpid(), tools::SIGKILL)
  }
  if (data[2] > 1) stop("singular")
  draws <- sample(data, replace = TRUE)
  data.frame(estimand = c("mean", "sd"), estimate = c(mean(draws), sd(draws)))
}
"""
PLAIN = "plain = function(data, cell) list(estimand = 'mean', estimate = mean(data), own = runif(1))"
STUDY = {
    "cells": "expand.grid(n = c(5, 9), arm = c('b', 'a'))",
    "repeats": 15,
    "per_cell": "function(cell) list(truth = c(mean = 0, sd = 1), noise = rnorm(cell$n, sd = 0.01))",
    "generate": "function(cell) rnorm(cell$n) + cell$noise",
    "methods": f"list({PLAIN}, boot = boot)",
}


def registered(folder, db=None, **changes):
    itcq = Itcq(folder, db)
    itcq("init", write_study(itcq.folder, TOP, **STUDY | changes))
    return itcq


def results(itcq):
    columns = "n, arm, rep, method, estimand, estimate, truth, own, error"
    return sorted(itcq.rows(f"SELECT {columns} FROM results_sim"), key=repr)


@pytest.fixture(scope="module")
def expected(rscript, tmp_path_factory):
    itcq = registered(tmp_path_factory.mktemp("alone"))
    itcq("work", "-j", 1)
    assert itcq.rows("SELECT DISTINCT method, error FROM results_sim WHERE error IS NOT NULL") == [
        ("boot", "RError: singular")
    ]
    assert itcq.value("SELECT min(truth) FROM results_sim WHERE estimand = 'sd'") == 1
    return results(itcq)


def test_four_workers_on_postgresql_store_the_same_rows_after_being_killed(tmp_path, postgres_url, expected):
    (marks := tmp_path / "marks").mkdir()
    with closing(registered(tmp_path, postgres_url)) as itcq:
        worker = itcq.start("work", "-j", 1, env={"CRASH": str(marks)})
        wait_for(lambda: any(marks.iterdir()))
        os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()
        itcq("work", "-j", 4, env={"CRASH": str(marks)})
    assert len(list(marks.iterdir())) > 1
    assert results(itcq) == expected


def test_dask_stores_the_same_rows(tmp_path, expected):
    itcq = registered(tmp_path / "study")
    with closing(DaskCluster(tmp_path / "dask")) as cluster:
        cluster.add_worker()
        itcq("work", "--dask", cluster.address)
    assert results(itcq) == expected


def test_an_amendment_runs_the_edited_method_alone_and_equals_a_fresh_run(tmp_path, expected):
    itcq = registered(tmp_path, methods=f"list({PLAIN}, boot = function(data, cell) list(estimate = 0))")
    itcq("work", "-j", 1)
    write_study(tmp_path, TOP, **STUDY)
    itcq("amend", "sim", "--reason", "The bootstrap is written.")
    itcq("work", "-j", 1)
    assert itcq.rows("SELECT DISTINCT method FROM superseded_sim") == [("boot",)]
    assert results(itcq) == expected


def test_the_report_has_the_claims_findings_and_tables_of_a_study_that_runs_until_it_is_precise(itcq):
    top = """
        spread <- function(rows) c(estimate = sd(rows$estimate), mcse = 0.01, n = nrow(rows))
        check <- list(id = "sd", measure = spread, where = list(p = list(c(0, 3))), above = 2)
        decide <- function(results, performance) {
          list(id = "levels", outcome = toString(performance$p), text = "The levels.", checks = check)
        }
    """
    write_study(
        itcq.folder,
        top,
        cells="data.frame(p = I(list(c(0, 1), c(0, 3))))",
        repeats="list(mcse = 0.2, of = 'bias', least = 40, most = 1000)",
        run="function(cell) list(estimate = rnorm(1, cell$p[1], cell$p[2]), truth = 0)",
        claims="list(list(id = 'wide', text = 'It is wide.', checks = list(check)))",
        decide="decide",
        tables="function(results) list(reps = aggregate(rep ~ p, results, max))",
    )
    report = json.loads(itcq("run", "sim.R", "--format", "json", "-j", 1).stdout)["studies"][0]
    wide = [x for (x,) in itcq.rows("SELECT estimate FROM results_sim WHERE p = '[0,3]'")]
    assert [finding["outcome"] for finding in report["findings"]] == ["holds", "[0,1], [0,3]"]
    assert report["findings"][0]["checks"][0]["estimate"] == pytest.approx(statistics.stdev(wide))
    assert report["tables"]["reps"] == [{"p": "[0,1]", "rep": 40}, {"p": "[0,3]", "rep": len(wide)}]
    assert 150 < len(wide) < 400


def test_an_renv_project_runs_with_its_own_library_and_registers_its_lock_file(itcq, tmp_path_factory):
    env = {
        "PATH": f"{conda_environment('r-renv', ['r-renv']) / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "RENV_PATHS_ROOT": str(tmp_path_factory.mktemp("renv")),
        "RENV_CONFIG_PPM_ENABLED": "FALSE",
    }
    package = tmp_path_factory.mktemp("package")
    (package / "DESCRIPTION").write_text("Package: tiny\nVersion: 1.2\n")
    (package / "NAMESPACE").touch()
    itcq.write("unrelated.R", "library(tiny)")
    write_study(itcq.folder, "library(tiny)", run="function(cell) list(home = find.package('tiny'))")
    set_up = f"""
        options(repos = character()); renv::init(bare = TRUE, restart = FALSE)
        renv::install("{package}"); renv::snapshot(force = TRUE)
    """
    subprocess.run(["Rscript", "-e", set_up], cwd=itcq.folder, env=os.environ | env, check=True)
    itcq("init", "sim.R", env=env)
    itcq("work", "-j", 1, env=env)
    assert itcq.value("SELECT home FROM results_sim").startswith(str(itcq.folder / "renv/library"))
    with Database(itcq.db) as db:
        files = db.read(partial(registration, name="sim")).description.code.files
    assert list(files) == [".Rprofile", "renv.lock", "renv/activate.R", "sim.R"]
