"""What a newcomer starts from: the examples, the studies that `itcq new` writes, and the R manual."""

import io
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from support import ROOT, Itcq

pytestmark = pytest.mark.usefixtures("rscript")

KEY = ["n", "shift", "method"]


def performance(report, key=KEY):
    return pd.DataFrame(report["tables"]["performance"]).set_index(key).sort_index()


def in_r(code, folder):
    return subprocess.check_output(["Rscript", "-e", code], cwd=folder, text=True)


@pytest.fixture(scope="module")
def examples(rscript, tmp_path_factory):
    """Both MAIC studies, run in full."""
    itcq = Itcq(shutil.copytree(ROOT / "examples", tmp_path_factory.mktemp("maic") / "examples"))
    itcq("init", "maic.py", "maic.R")
    itcq("work")
    itcq.reports = {name: itcq.report(name) for name in ("maic", "maic-r")}
    return itcq


@pytest.mark.parametrize("name", ["maic", "maic-r"])
def test_maic_removes_buchers_bias_and_its_failures_are_counted(examples, name):
    report = examples.reports[name]
    table = performance(report)
    assert report["status"] == "final"
    for shift in (0.25, 0.75):
        bucher, maic = table.loc[400, shift, "bucher"], table.loc[400, shift, "maic"]
        assert bucher.bias < -0.2
        assert abs(maic.bias) < 3 * maic.bias_mcse

    diverged = examples.value(
        f"SELECT count(*) FROM results_{name.replace('-', '_')} WHERE n = 60 AND error LIKE '%not converge%'"
    )
    assert 25 < diverged <= table.loc[60, 0.75, "maic"].n_failed < 125
    assert table.loc[60, 0.75, "bucher"].n_failed < 5

    [finding] = report["findings"]
    coverages = [table.loc[400, shift, "maic"].coverage for shift in (0.25, 0.75)]
    assert min(check["estimate"] for check in finding["checks"]) == pytest.approx(min(coverages))
    assert finding["outcome"] == ("holds" if min(coverages) >= 0.93 else "fails")


@pytest.mark.parametrize("measure", ["bias", "empirical_se", "model_se", "coverage"])
def test_the_python_and_r_studies_agree_within_monte_carlo_error(examples, measure):
    python, r = (performance(report).loc[400] for report in examples.reports.values())
    mcse = np.hypot(python[f"{measure}_mcse"], r[f"{measure}_mcse"])
    assert (abs(python[measure] - r[measure]) < 4 * mcse).all()


def test_an_export_read_by_r_gives_the_reports_bias_and_coverage(examples):
    examples("export", "maic", "-o", "maic.csv")
    code = """
        results <- transform(read.csv("maic.csv"), bias = estimate - truth)
        results$coverage <- abs(results$bias) <= qnorm(0.975) * results$se
        write.csv(aggregate(cbind(bias, coverage) ~ n + shift + method, results, mean), row.names = FALSE)
    """
    from_r = pd.read_csv(io.StringIO(in_r(code, examples.folder))).set_index(KEY).sort_index()
    pd.testing.assert_frame_equal(from_r, performance(examples.reports["maic"])[list(from_r)], rtol=1e-12)


@pytest.mark.parametrize(("options", "suffix"), [([], "py"), (["--r"], "R")])
def test_a_new_study_runs_as_it_is(itcq, options, suffix):
    itcq("new", "mon étude", *options)
    itcq("init", f"mon étude.{suffix}")
    itcq("work")
    report = itcq.report()
    assert report["tasks"] == {"pending": 0, "running": 0, "done": 1000, "failed": 0}
    [check] = report["findings"][0]["checks"]
    assert check["n"] == 1000
    assert abs(check["estimate"] - 0.95) < 3 * np.sqrt(0.95 * 0.05 / 1000)  # The t interval is exact.
    table = performance(report, ["n", "slope", "method"])
    assert table.loc[100, 1, "adjusted"].relative_precision > 50  # Adjusting halves the variance.


def test_the_r_manuals_first_study_runs_and_is_read_back(itcq):
    page = (ROOT / "docs/r.md").read_text()
    study, reading, *others = re.findall(r"```r\n(.*?)```", page, re.DOTALL)
    itcq("init", itcq.write("means.R", study))
    itcq("work")
    assert itcq.report()["findings"][0]["outcome"] == "fails"  # The t interval covers about 90% at n = 10.
    itcq("export", "means", "-o", "means.rds")
    printed = pd.read_csv(io.StringIO(in_r(reading, itcq.folder)), sep=r"\s+")
    assert list(printed.n) == [10, 50, 10, 50]
    assert abs(printed.bias).max() < 0.04

    task = itcq.value("SELECT max(task_id) FROM results_means")
    itcq("replay", task, "--save", "rep.rds")
    [looking] = [code.replace("debugonce", "invisible") for code in others if "readRDS" in code]
    assert "$estimate" in in_r(looking, itcq.folder)
