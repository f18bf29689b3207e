"""Which results an edit to a study in R redoes."""

import pytest
from r_support import write_study

from itcq.runtime.loading import describe

pytestmark = pytest.mark.usefixtures("rscript")

STUDY = """
options(digits = 7)
source("helpers.R")
reps <- 10; limit <- 0.93; size <- 3; spread <- 1
trim <- 0.1; degree <- 2; power <- 2; lagged <- 1; boxed <- 1; fallback <- 1; replaced <- 1
settings <- new.env(); settings$k <- 1
shrink <- function(x) x * 0.9
by_text <- function(x) x + 10
by_cell <- function(x) x + 20
fit_first <- function(x) x + 30
`second<-` <- function(x, value) c(x[1], value + replaced)
format.trial <- function(x, ...) "a trial"
model <- y ~ poly(x, degree)
make <- function(...) {
  mean.own <- function(x) 40
  function(data, cell) c(x = ..1, y = mean(data))
}
wrapped <- Vectorize(function(x) x + boxed)

plain <- function(data, cell, extra = fallback) {
  trim <- 0.2 # Its own.
  second(data) <- 1
  c(x = do.call(shrink, list(mean(data, trim = trim))) + helper() + extra + settings$k)
}
trimmed <- function(data, cell) c(x = mean(data, trim = trim) + wrapped(1), size = cell$power)
formulas <- function(data, cell) c(a = coef(lm(model, data)), b = coef(lm("y ~ I(x^power)", data)))
texts <- function(data, cell) c(sapply(data, "by_text"), sapply(data, paste0("fit_", cell$arm)))
grouped <- function(data, cell) c(a = coef(lm(y ~ study, data)), level = study$level)
computed <- function(data, cell) get(cell$arm)(data)
decide <- function(results, performance) list(id = "f", outcome = "x", text = format(results$power > limit))

study <- list(
  name = "sim", seed = 1, repeats = 10, cells = expand.grid(n = 5, arm = c("first", "by_cell")),
  per_cell = function(cell) list(truth = size), generate = function(cell) rnorm(cell$n, sd = spread),
  methods = list(
    plain = plain, trimmed = trimmed, formulas = formulas, texts = texts, made = make(7),
    grouped = grouped, computed = computed
  ),
  decide = decide, level = 0.95,
  claims = list(id = "c", text = "It holds.", checks = list(id = "k", measure = "x", above = 0))
)
"""
METHODS = {"plain", "trimmed", "formulas", "texts", "made", "grouped", "computed"}
ALL = {"per_cell", "task", *METHODS}


def fingerprints(folder, *edits):
    texts = {"sim.R": STUDY, "helpers.R": "helper <- function() 100"}
    # As in an renv project, the profile runs code that cannot be traced.
    texts |= {".Rprofile": "source('activate.R')\n", "activate.R": "local(eval(quote(NULL)))"}
    for old, new in edits:
        assert sum(text.count(old) for text in texts.values()) == 1, old
        texts = {name: text.replace(old, new) for name, text in texts.items()}
    for name, text in texts.items():
        (folder / name).write_text(text)
    return describe(str(folder / "sim.R"), pilot=False).about.fingerprints


def digests(found):
    cells = {f"cell {number}": digest for number, digest in enumerate(found.cells[:2], 1)}
    return {"per_cell": found.per_cell, "task": found.task, "rules": found.rules, **found.methods, **cells}


@pytest.fixture(scope="module")
def before(rscript, tmp_path_factory):
    return fingerprints(tmp_path_factory.mktemp("before"))


# `computed` looks up a name that it is given, and so reaches every variable. Edits that share a row
# redo different parts, so that each is seen.
@pytest.mark.parametrize(
    ("edits", "redone"),
    [
        (
            [
                ("shrink <- function(x) x * 0.9", "# A comment.\n\nshrink = function( x ) {\n  x*.9\n}"),
                ("repeats = 10", "repeats = 20"),
                ("It holds.", "It is so."),
                ('"first", "by_cell"', '"first", "by_cell", "third"'),
                ("study <- list", "if (interactive()) plot(1)\nprint(1)\nstudy <- list"),
            ],
            set(),
        ),
        ([('outcome = "x"', 'outcome = "y"'), ("make(7)", "make(8)")], {"rules", "made"}),
        (
            [("limit <- 0.93", "limit <- 0.9"), ("trim <- 0.1", "trim <- 0.3")],
            {"rules", "trimmed", "computed"},
        ),
        (
            [
                ("0.9\n", "0.8\n"),
                ("boxed <- 1", "boxed <- 2"),
                ("degree <- 2", "degree <- 3"),
                ("+ 10", "+ 11"),
            ],
            {"plain", "trimmed", "formulas", "texts", "computed"},
        ),
        (
            [("100", "101"), ("power <- 2", "power <- 3"), ("+ 30", "+ 31"), ("+ 20", "+ 21")],
            {"plain", "formulas", "texts", "cell 2", "computed"},
        ),
        (
            [("fallback <- 1", "fallback <- 2"), ("n = 5", "n = 5L")],
            {"plain", "cell 1", "cell 2", "computed"},
        ),
        ([("settings$k <- 1", "settings$k <- 2"), ("40", "41")], {"plain", "made", "computed"}),
        ([("replaced <- 1", "replaced <- 2")], {"plain", "computed"}),
        ([("lagged <- 1", "lagged <- 2"), ("0.95", "0.8")], {"computed", "grouped"}),
        ([('c("first", "by_cell")', 'factor(c("first", "by_cell"))')], {"cell 1", "cell 2"}),
        ([("spread <- 1", "spread <- 2")], {"task", *METHODS}),
        ([("quote(NULL)", "quote(options(digits = 3))")], ALL),
        ([('measure = "x"', "measure = function(rows) lagged")], {"rules"}),
        ([("size <- 3", "size <- 4")], ALL),
        ([("size <- 3", "size <- 3; old <- registerS3method('sort', 'own', rev)")], ALL),
        ([("a trial", "the trial")], ALL),
        ([("options(digits = 7)", "options(digits = 7); old <- options(OutDec = ',')")], ALL),
        ([("options(digits = 7)", "options(digits = 7); library(splines)")], ALL),
    ],
)
def test_an_edit_redoes_what_can_reach_it_and_nothing_else(tmp_path, before, edits, redone):
    old, new = digests(before), digests(fingerprints(tmp_path, *edits))
    assert {part for part in old if old[part] != new[part]} == redone


def test_the_rules_words_have_the_metrics_that_they_read(before):
    assert "power" in before.rule_words


def edited(folder, top, **elements):
    """The fingerprints with 1, and then with 2, in place of each @."""
    paths = (write_study(folder, top.replace("@", digit), **elements) for digit in "12")
    return [describe(str(path), pilot=False).about.fingerprints for path in paths]


def test_a_method_reaches_what_it_names_in_roundabout_ways(tmp_path):
    top = """
        cap <- @; stat <- function(x) @; fit_lin <- function(x) @; weights <- c(fit_lin = 1)
        trimmed <- mean.default; formals(trimmed)$trim <- @ / 10
    """
    bodies = {
        "pronoun": "dplyr::mutate(data, x = pmin(x, .env$cap))",
        "prefix": "data[, ..cap]",
        "formals": "trimmed(data)",
        "hidden": "{ stat <- 0; sapply(data, stat) }",
        "pasted": "sapply(FUN = paste(cell$a, cell$b, sep = '_'), data)",
        "names": "for (f in names(weights)) apply(data, MARGIN = 2, f)",
        "apart": "{ f <- function(x) data$cap; sapply(names(data), f); apply(data[, 1], 1, sum); Map() }",
    }
    methods = ", ".join(f"{name} = function(data, cell) {body}" for name, body in bodies.items())
    old, new = edited(tmp_path, top, generate="identity", methods=f"list({methods})")
    assert [name for name in bodies if old.methods[name] == new.methods[name]] == ["apart"]


@pytest.mark.parametrize("value", ["list(f = mean, k = list(@))", "y ~ x^@", "list(sum, prod)[[@]]"])
def test_an_option_counts_whatever_it_holds(tmp_path, value):
    old, new = edited(tmp_path, f"old <- options(sim = {value})", run="function(cell) getOption('sim')")
    assert old.task != new.task


def test_sourcing_a_folder_in_one_call_does_not_tie_the_parts_together(tmp_path):
    top = """
        `%>%` <- function(x, call) NULL
        invisible(lapply(dir("R"), source)); sapply(dir("R"), function(path) source(path))
        dir("R") %>% walk(source)
        unused <- @
    """
    old, new = edited(tmp_path, top, run="identity")
    assert old.task == new.task


@pytest.mark.parametrize(
    ("run", "is_redone"),
    [
        ("function(cell) c(x = cell$n)", False),
        ("function(cell) c(x = nrow(design))", True),
        ("function(cell) read.csv(paste0('cells', '.csv'))", True),
    ],
)
def test_a_row_added_to_a_table_of_cells_redoes_only_what_may_see_it(tmp_path, run, is_redone):
    path, found = write_study(tmp_path, "design <- read.csv('cells.csv')", cells="design", run=run), set()
    for text in ("n\n5\n", "n\n5\n9\n"):
        (tmp_path / "cells.csv").write_text(text)
        found.add(describe(str(path), pilot=False).about.fingerprints.task)
    assert len(found) == 1 + is_redone
