"""A study that is written wholly in R: what it declares, and how its parts run."""

import base64
import json
import math
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from r_support import prepared, rows, run, tasks_of, write_study

from itcq import Blocked, Until
from itcq.errors import Crashed, StudyError
from itcq.runtime.loading import describe
from itcq.study import cell_data
from itcq.study.parts import Task

pytestmark = pytest.mark.usefixtures("rscript")

DRAW = "function(data, cell) list(data = data, own = runif(1))"
CELL = '{"n":5}'


def test_the_streams_are_as_released(tmp_path):
    path = write_study(
        tmp_path,
        per_cell="function(cell) list(u = runif(1))",
        generate="function(cell) runif(1)",
        methods=f"list(a = {DRAW}, b = {DRAW})",
    )
    drawn = {}
    for pilot in (False, True):
        with prepared(path, pilot=pilot) as runtime:
            a, b = rows(run(runtime, [Task(CELL, 1)]))
            step = cell_data.decode(runtime.run_cell(CELL).cell_data)
            drawn[pilot] = [step["u"], a["data"], a["own"], b["own"]]
    assert drawn == {
        False: [0.17593119363300502, 0.5982918918598443, 0.020507469540461898, 0.6600690351333469],
        True: [0.1563329896889627, 0.606178930029273, 0.7625044099986553, 0.21531469631008804],
    }


def test_a_method_added_later_sees_the_same_data_and_changes_no_other(tmp_path):
    generate = "function(cell) list(x = rnorm(cell$n), model = y ~ x, arm = factor(c('a', 'b')))"
    draw = "function(data, cell) list(x = sum(data$x), own = runif(1))"
    with prepared(write_study(tmp_path, generate=generate, methods=f"list(a = {draw})")) as runtime:
        generated, first = run(runtime)[-2:]
        last = tasks_of(runtime)[-1]
    with prepared(
        write_study(tmp_path, generate=generate, methods=f"list(b = {draw}, a = {draw})")
    ) as runtime:
        resumed = last._replace(ended=["a"], data_hash=generated.data_hash)
        added = run(runtime, [resumed])
        assert [part.remaining for part in added] == [["b"], []]
        assert rows(added) + rows([first]) == rows(run(runtime, [last]))
        assert run(runtime, [resumed._replace(data_hash=1)])[0].remaining == ["b", "a"]
        assert [part.remaining for part in run(runtime, [resumed._replace(skipped=["b"])])] == [[]]


def test_each_part_has_its_own_error_warnings_and_times(tmp_path):
    top = """
        fails <- function(data, cell) {
          stop("singular")
        }
        busy <- function(data) { end <- proc.time()[[1]] + 0.1; while (proc.time()[[1]] < end) 1; c(x = 1) }
        sleeps <- function(data, cell) { warning("slow"); Sys.sleep(0.1); set.seed(1); c(x = 1) }
    """
    methods = "list(fails = fails, busy = busy, sleeps = sleeps)"
    path = write_study(
        tmp_path, top, generate="function(cell) stopifnot(cell$n < 9)", methods=methods, repeats=2
    )
    with prepared(path) as runtime:
        _, fails, busy, sleeps, _, _, _, again, *others = run(runtime)
    assert fails.results[0][:2] == ("fails", "RError: singular")
    assert fails.results[0].traceback.split("\n  ")[1:] == [
        "study$methods$fails(data, cell)",
        'sim.R:3: stop("singular")\n',
    ]
    assert busy.cpu_seconds > 0.09 > again.cpu_seconds
    assert again.wall_seconds > 0.09
    assert (busy.warnings, sleeps.warnings) == ([], ["RWarning: slow"])
    assert (sleeps.reseeded, again.reseeded) == (False, True)
    assert [(part.remaining, *rows([part])) for part in others] == [
        ((), "RError: cell$n < 9 is not TRUE")
    ] * 2


def test_tasks_end_alike_once_a_long_study_has_had_the_server_compiled(tmp_path):
    top = """
        untidy <- function(data) {
          found <- c(digits = getOption("digits"), files = length(dir(tempdir())), draw = data + runif(1))
          options(digits = 3); file.create(tempfile()); closeAllConnections(); warning("untidy")
          found
        }
        compiled <- function() {
          server <- Find(function(frame) exists("attempt", frame), sys.frames())
          c(is = typeof(.Internal(bodyCode(get("attempt", server)))) == "bytecode")
        }
    """
    methods = "list(untidy = untidy, fails = function() stop('singular'), compiled = compiled)"
    generate = "function(cell) if (cell$n == 5) rnorm(1) else stop('skipped')"
    with prepared(write_study(tmp_path, top, generate=generate, methods=methods)) as runtime:
        tasks = [Task(CELL, 1), Task(CELL, 2)]
        before = run(runtime, tasks)
        run(runtime, [Task('{"n":9}', rep) for rep in range(500)])
        after = run(runtime, tasks)
    assert (rows(before, "compiled"), rows(after, "compiled")) == ([{"is": False}] * 2, [{"is": True}] * 2)
    for old, new in zip(before, after, strict=True):
        assert (new.warnings, new.data_hash) == (old.warnings, old.data_hash)
        assert rows([old], "compiled") or new.results == old.results


def test_a_crash_comes_after_every_part_that_ended_and_the_next_batch_has_a_new_r(tmp_path):
    crash = "function(data, cell) if (cell$n == 9) quit() else c(x = cell$k)"
    path = write_study(
        tmp_path,
        per_cell="function(cell) c(k = 2)",
        generate="identity",
        methods=f"list(a = {DRAW}, b = {crash})",
    )
    with prepared(path) as runtime:
        data, parts = {CELL: runtime.run_cell(CELL).cell_data}, []
        with pytest.raises(Crashed, match="exited"):
            parts.extend(runtime.run_batch(tasks_of(runtime), data, math.inf))
        assert (len(parts), parts[-1].remaining) == (3 * 3 + 2, ["b"])
        assert rows(run(runtime, [Task(CELL, 1)], data), "b") == [{"x": 2}]
        runtime.close()
        path.write_text(path.read_text().replace("k = 2", "k = 3"))
        with pytest.raises(Blocked, match="changed"):
            run(runtime)


def test_a_batch_that_is_late_or_dropped_leaves_no_answers_for_the_next(tmp_path):
    with prepared(write_study(tmp_path, run="function(cell) c(x = runif(1))")) as runtime:
        tasks, expected = tasks_of(runtime), rows(run(runtime))
        assert rows(runtime.run_batch(tasks, {}, 0)) == expected[:1]
        dropped = runtime.run_batch(tasks, {}, math.inf)
        next(dropped)
        dropped.close()
        assert rows(run(runtime, tasks[3:])) == expected[3:]


RETURNED = [
    ("list(x = 1.5, k = 2L, ok = TRUE, s = 'a')", [{"x": 1.5, "k": 2, "ok": True, "s": "a"}]),
    ("list(x = NaN, k = NA_integer_, ok = NA, s = 'a')", [{"x": None, "k": None, "ok": None, "s": "a"}]),
    ("list(x = -Inf, k = 3L, ok = FALSE, s = 'a')", [{"x": -math.inf, "k": 3, "ok": False, "s": "a"}]),
    ("list(x = 1, k = 3L, ok = FALSE, s = 'b')", [{"x": 1.0, "k": 3, "ok": False, "s": "b"}]),
    ("list(x = 1, k = 3, ok = FALSE, s = 'b')", [{"x": 1.0, "k": 3.0, "ok": False, "s": "b"}]),
    ("list(x = 1, k = c(3, 4), ok = FALSE, s = 'b')", "'k' has 2 values"),
    ("list(x = 2, k = c(z = 4), ok = TRUE, s = 'b')", [{"x": 2.0, "k": 4.0, "ok": True, "s": "b"}]),
    ("list(x = 1, k = factor('z'), ok = FALSE, s = 'b')", [{"x": 1.0, "k": "z", "ok": False, "s": "b"}]),
    ("c(a = NA, b = NA)", [{"a": None, "b": None}]),
    ("list(a = NULL)", [{"a": None}]),
    (
        "data.frame(term = c('a', 'b'), p.value = 0:1)",
        [{"term": "a", "p.value": 0}, {"term": "b", "p.value": 1}],
    ),
    (
        "data.frame(term = c('a', 'b'), x = c(0.5, NA), ok = c(NA, TRUE))",
        [{"term": "a", "x": 0.5, "ok": None}, {"term": "b", "x": None, "ok": True}],
    ),
    (
        "data.frame(term = c('b', 'a'), x = c(1.5, 2.5), ok = FALSE)",
        [{"term": "b", "x": 1.5, "ok": False}, {"term": "a", "x": 2.5, "ok": False}],
    ),
    ("list(term = c('b', 'a'), x = c(1.5, 2.5), ok = c(FALSE, FALSE))", "'term' has 2 values"),
    ("data.frame(term = 'a', x = 1, ok = TRUE)[0, ]", "returned no rows"),
    ("c(a = 1.5, b = NA)", [{"a": 1.5, "b": None}]),
    ("c(s = 'a')", [{"s": "a"}]),
    ("c(a = 1L, b = NA)", [{"a": 1, "b": None}]),
    ("c(b = 1L, a = 2L)", [{"b": 1, "a": 2}]),
    ("list(list(estimand = 'a'), list(estimand = 'b'))", [{"estimand": "a"}, {"estimand": "b"}]),
    ("data.frame(x = 1:2)", "an `estimand` of its own"),
    ("list(a = list(x = 1))", "a column `estimand`"),
    ("c(n = 1)", "collides with the factor 'n'"),
    ("list(error = NA)", [{}]),
    ("list(error = TRUE)", "reserved column 'error'"),
    ("list(error = 'no')", "no"),
    ("try(stop('singular'), silent = TRUE)", "singular"),
    ("NULL", "returned NULL"),
    ("list()", "unnamed list"),
    ("0.3", "unnamed numeric"),
]


def test_what_a_method_returns_becomes_rows_whatever_it_returned_before(tmp_path):
    cells = f"data.frame(n = seq_len({len(RETURNED)}))"
    method = f"function(data, cell) switch(cell$n, {', '.join(code for code, _ in RETURNED)})"
    path = write_study(tmp_path, cells=cells, repeats=1, generate="identity", methods=f"list(m = {method})")
    with prepared(path) as runtime:
        tasks = tasks_of(runtime)
        for index in [*range(len(tasks)), *np.random.default_rng(1).integers(len(tasks), size=100).repeat(2)]:
            found, (code, expected) = rows(run(runtime, [tasks[index]])), RETURNED[index]
            assert expected in found[0] if isinstance(expected, str) else repr(found) == repr(expected), code


def test_the_cell_goes_only_to_an_argument_that_is_meant_for_it(tmp_path):
    methods = """list(
        alone = function(x) c(k = 5), other = function(dat, condition) c(k = condition$n),
        default = function(data, k = 5) c(k = k), late = function(data, k = 0, cell) c(k = k + cell$n),
        swapped = function(cell, dat) c(k = cell$n * dat), only = function(cell, k = 1) c(k = cell$n * k),
        second = function(condition, data) c(k = condition$n * data)
    )"""
    with prepared(write_study(tmp_path, generate="function() 1", methods=methods)) as runtime:
        assert rows(run(runtime, [Task(CELL, 1)])) == [{"k": 5}] * 7


def test_no_method_sees_what_another_did_to_the_data(tmp_path):
    spoil = "function(data, cell) { found <- data$x; data$x <- 0; c(x = found) }"
    generate = "function(cell) list2env(list(x = runif(1)))"
    with prepared(
        write_study(tmp_path, generate=generate, methods=f"list(a = {spoil}, b = {spoil})")
    ) as runtime:
        parts = run(runtime)
    assert rows(parts, "a") == rows(parts, "b")


def test_methods_have_the_packages_that_generate_attaches_but_not_each_others(tmp_path):
    method = "function() { x <- c(a = exists('bs'), b = exists('mclapply')); library(parallel); x }"
    generate = "function() { stopifnot(!exists('bs')); library(splines); 1 }"
    with prepared(
        write_study(tmp_path, generate=generate, methods=f"list(a = {method}, b = {method})")
    ) as runtime:
        assert rows(run(runtime)) == [{"a": True, "b": False}] * 12


def test_the_manuals_recipe_hands_simdesigns_functions_a_row_with_its_list_columns(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/r.md").read_text()
    recipe = re.search(r"Moving a SimDesign script.*?```r(.*?)```", manual, re.DOTALL)[1]
    script = """
        Design <- data.frame(n = 1:2); Design$mu <- list(c(0, 1), c(0, 2))
        class(Design) <- c("Design", "data.frame"); `[.Design` <- function(...) stop("not by column")
        Generate <- function(condition, fixed_objects) condition$mu[[1]] + condition$n
        Analyse <- function(condition, dat, fixed_objects) c(diff = diff(dat), size = nrow(condition))
    """
    (tmp_path / "sim.R").write_text(script + recipe)
    with prepared(tmp_path / "sim.R") as runtime:
        assert rows(run(runtime, tasks_of(runtime)[::1000])) == [{"diff": d, "size": 1} for d in (1, 2)]


def test_a_table_has_the_row_names_and_matrix_columns_that_r_prints(tmp_path):
    tables = """function(results) if (nrow(results) == 1) list(odd = data.frame(x = I(list(1:2)))) else list(
        named = as.data.frame(tapply(results$x, results[c("n", "g")], sum)),
        part = results[2, "x", drop = FALSE],
        both = aggregate(x ~ g, results, function(x) c(low = min(x), high = max(x))), none = data.frame()
    )"""
    results = pd.DataFrame({"x": [1, 2], "n": [5, 9], "g": "a"})
    with prepared(write_study(tmp_path, run="identity", tables=tables)) as runtime:
        assert [table.frame.to_dict("list") for table in runtime.tables(results, pd.DataFrame())] == [
            {"row": ["5", "9"], "a": [1, 2]},
            {"x": [2]},
            {"g": ["a"], "x.low": [1], "x.high": [2]},
            {},
        ]
        with pytest.raises(StudyError, match='line 8: The table "odd"'):
            runtime.tables(results.head(1), pd.DataFrame())


def test_a_cell_has_the_types_that_its_author_gave_it(tmp_path):
    top = """
        design <- expand.grid(n = 2:3, arm = c("z", "a"))[c(1, 4), ]
        design$p <- list(c(low = 0.2, high = 1), 0.5)
        design$day <- as.Date(c("2024-02-29", NA))
        design$m <- rbind(1:2, 3:4)
        own <- function(i) with(design, list(n = n[i], arm = arm[i], p = p[[i]], day = day[i], m = m[i, ]))
    """
    path = write_study(
        tmp_path,
        top,
        cells="design",
        repeats="function(cell) cell$n",
        pilot="list(cells = design[2, ], repeats = 1)",
        run="function(cell) list(same = identical(cell, own(cell$n - 1)), n_again = cell$n)",
    )
    with prepared(path) as runtime:
        assert runtime.study.design().repeats == {
            '{"arm":"z","day":"2024-02-29","m":[1,2],"n":2,"p":[0.2,1]}': 2,
            '{"arm":"a","day":null,"m":[3,4],"n":3,"p":0.5}': 3,
        }
        assert [row["same"] for row in rows(run(runtime))] == [True] * 5
    with prepared(path, pilot=True) as runtime:
        assert rows(run(runtime, tasks_of(runtime, pilot=True))) == [{"same": True, "n_again": 3}]


def test_tasks_get_exactly_what_per_cell_returned_and_python_can_read_its_truths(tmp_path):
    top = """
        made <- list(
          truth = c(a = 0.1, b = NA), truth_mcse = list(a = 1L), size = 3L, none = NULL, odd = c(NaN, NA, 1i),
          frame = data.frame(f = factor(c("y", NA), c("z", "y")), d = Sys.Date()), m = table(1:2, c("é", "b"))
        )
        steps <- list(made, list(f = list(sum)), list(n = 1:2), list(truth = 1:2), list(x = raw(2^24)), 0.3)
    """
    path = write_study(
        tmp_path,
        top,
        cells="data.frame(n = 1:6)",
        per_cell="function(cell) steps[[cell$n]]",
        run="function(cell) list(same = identical(cell[-1], made))",
    )
    with prepared(path) as runtime:
        good, *bad = map(runtime.run_cell, runtime.study.design().cells)
        task, decoded = Task('{"n":1}', 1), cell_data.decode(good.cell_data)
        assert rows(run(runtime, [task], {task.cell: good.cell_data})) == [{"same": True}]
        assert (decoded["truth"], decoded["truth_mcse"], decoded["size"]) == (
            {"a": 0.1, "b": None},
            {"a": 1},
            3,
        )
        causes = ["class function", "is a factor", "named by estimand", "limit of 16 MB", "such as list("]
        for error, cause in zip(rows(bad), causes, strict=True):
            assert cause in error

        save = "writeBin(serialize(list(x = quote(f())), NULL, version = 2), 'code')"
        subprocess.run(["Rscript", "-e", save], check=True)
        with_code = json.dumps({"$R": base64.b64encode((tmp_path / "code").read_bytes()).decode()})
        with pytest.raises(ValueError, match="more than data"):
            run(runtime, [task], {task.cell: with_code})


def test_a_saved_task_gives_its_numbers_again_in_a_plain_r_session(tmp_path):
    path = write_study(
        tmp_path,
        "fixed <- rnorm(1)",
        per_cell="function(cell) list(shift = 10)",
        generate="function(cell) rnorm(cell$n, cell$shift) + fixed",
        methods="list(boot = function(data, cell) c(x = mean(sample(data, replace = TRUE))), bad = stop)",
    )
    with prepared(path) as runtime:
        task, data = Task(CELL, 2), {CELL: runtime.run_cell(CELL).cell_data}
        [row] = rows(run(runtime, [task], data), "boot")
        runtime.save_task(task, data, [{"method": "boot", **row}, {"method": "bad"}], tmp_path / "rep.rds")
    code = """
        task <- readRDS("rep.rds"); .Random.seed <- task$seeds$load; source("sim.R")
        .Random.seed <- task$seeds$generate
        stopifnot(identical(study$generate(task$cell), task$data), task$rep == 2)
        .Random.seed <- task$seeds$methods$boot
        stopifnot(identical(study$methods$boot(task$data, task$cell)[["x"]], task$rows$x[1]))
    """
    subprocess.run(["Rscript", "-e", code], cwd=tmp_path, check=True)


def test_claims_findings_and_tables_come_from_lists(tmp_path):
    top = """
        covers <- list(id = "c", measure = "mse", where = list(n = c(5, 9), method = "run"), below = 1)
        decide <- function(results, performance) {
          if (nrow(results) == 1) no_such_function()
          own <- list(id = "x", estimate = mean(results$x, na.rm = TRUE), mcse = NA, n = 2, above = 0)
          checks <- list(own, covers)
          list(list(id = "f", outcome = performance$method, text = toString(results$x), checks = checks))
        }
    """
    path = write_study(
        tmp_path,
        top,
        run="identity",
        claims="list(list(id = 'covers', text = 'It covers.', checks = list(covers), control = TRUE,\n"
        "any_cell = TRUE))",
        decide="decide",
        tables="function(results) list(kept = structure(results[!is.na(results$s), ], caption = 'Kept'))",
        protocol="list(aims = 'To see.')",
        timings="c('a', 'b')",
        repeats="function(cell) if (cell$n == 5) 7 else list(mcse = 0.1, of = 'bias', least = 5, most = 50)",
    )
    results = pd.DataFrame({"x": [1.0, None, 2.0], "s": ["a", None, "b"]})
    with prepared(path) as runtime:
        [claim] = runtime.study.claims
        [finding] = runtime.decide(results, pd.DataFrame({"method": ["run"]}))
        [table] = runtime.tables(results, pd.DataFrame())
        with pytest.raises(StudyError, match=r'^sim\.R, line 4: could not find function "no_such_function"'):
            runtime.decide(results.head(1), pd.DataFrame())
    assert claim.any_cell
    assert (claim.control, claim.checks[0].where) == (True, {"n": [5, 9], "method": "run"})
    assert (finding.outcome, finding.text, finding.checks[1]) == ("run", "1, NA, 2", claim.checks[0])
    assert finding.checks[0].value.estimate == 1.5
    assert (table.caption, table.frame.to_dict("list")) == ("Kept", {"x": [1, 2], "s": ["a", "b"]})
    assert [runtime.study.repeats({"n": n}) for n in (5, 9)] == [7, Until(0.1, "bias", 5, 50)]
    assert (runtime.study.protocol.aims, runtime.study.timings) == ("To see.", ["a", "b"])


def claim(check):
    return {"claims": f"list(list(id = 'c', text = 'x', checks = list(\n list(id = 'k', {check}))))"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"top": "x <- 1\ny <- ]"}, "line 2: unexpected ']'"),
        ({"top": "x <- 1\ny <- z"}, "line 2: object 'z' not found"),
        (
            {"repeats": None, "repeat_s": 3},
            "line 7: `repeat_s` is not an element of `study`. Did you mean 'repeats'?",
        ),
        ({"seed": -1}, "line 4: `seed` must be a whole number, 0 or more, not -1."),
        ({"cells": "list(n = 1:2)"}, "line 6: `cells` must be a data frame"),
        (
            {"run": None, "generate": "sum", "methods": "list(sum)"},
            "line 8: `methods` must be a list with a name",
        ),
        (
            claim("measure = 'bias', atleast = 0"),
            "line 9: `atleast` is not an element of a check. Did you mean 'at_least'?",
        ),
        (claim("measure = 'bias', above = 0, where = list(n = 8)"), "Did you mean 9?"),
        ({"repeats": "c(10, 20)"}, "c(10, 20)"),
        ({"timings": "c('a',\n)"}, "line 8: argument 2 is empty"),
        ({"top": "source('helpr.R')"}, "line 1: cannot open file 'helpr.R'"),
        ({"cells": "list(list(1))"}, "needs a name of its own"),
        ({"top": "RNGkind('Knuth-TAOCP')"}, "cannot seed the generator"),
    ],
)
def test_a_mistake_is_named_in_rs_terms_with_its_line(tmp_path, change, message):
    with pytest.raises(StudyError, match=r"^sim\.R") as raised:
        describe(str(write_study(tmp_path, **{"run": "sum"} | change)), pilot=False)
    assert message in str(raised.value)
