"""The general tables, against plain pandas on the same rows."""

import numpy as np
import pytest

from itcq.store.stored_study import read_study

RAGGED = """
def generate(cell, rng):
    if rng.random() < 0.1 or cell["n"] == 0:
        raise ValueError("no data")
    truth = rng.normal(1)
    return truth, truth + rng.normal()

def wald(data, cell, rng):
    return {"estimate": data[1] if rng.random() < 0.9 else None, "se": 0.8, "truth": data[0]}

def boot(data, cell, rng):
    if rng.random() < 0.2:
        raise RuntimeError("diverged")
    b = data[1] + rng.normal(0.3, 0.5)
    limits = {"lower": b - 1, "upper": b + 2} if rng.random() < 0.8 else {}
    return {"estimate": b, "se": 50, "truth": data[0], "fast": bool(b > 1), "note": "text", **limits}

run = compare(generate, {"wald": wald, "boot": boot})
study = Study("s", grid(n=[0, 40, 60]), lambda cell: cell["n"] or 3, 1, run, reference="wald")
"""


def test_measures_and_counts_are_right_when_tasks_methods_estimates_and_intervals_go_missing(bench):
    tables = bench.init(RAGGED).work().json()["tables"]
    results = read_study(bench.db, "s").results
    lost, rows = tables["performance"][:2], tables["performance"][2:]
    for row, method in zip(lost, ("boot", "wald"), strict=True):
        assert row.items() >= {"n": 0, "method": method, "n_reps": 0, "n_failed": 3, "bias": None}.items()
    assert [(row["n"], row["method"]) for row in rows] == [(n, m) for n in (40, 60) for m in ("boot", "wald")]
    for row in rows:
        cell = results[results.n == row["n"]].assign(miss=lambda r: r.estimate - r.truth)
        own = cell[(cell.method == row["method"]) & cell.error.isna()]
        used = own.dropna(subset="estimate")
        if row["method"] == "boot":
            covers = used.dropna(subset="lower").eval("lower <= truth <= upper")
        else:
            covers = used.miss.abs() <= 1.959964 * used.se
        both = used.merge(cell[cell.method == "wald"].dropna(subset="miss"), on="task_id")
        expected = {
            "n_reps": len(used),
            "n_failed": row["n"] - len(used),
            "n_missing": len(own) - len(used),
            "bias": used.miss.mean(),
            "bias_mcse": used.miss.sem(),
            "empirical_se": used.miss.std(),
            "mse": (used.miss**2).mean(),
            "model_se_n": len(used),
            "coverage": covers.mean(),
            "coverage_n": len(covers),
            "relative_precision": 100 * (both.miss_y.var() / both.miss_x.var() - 1),
            "relative_precision_n": len(both),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected)
    assert rows[1]["n_missing"] > 0
    assert f"[n={rows[0]['coverage_n']}]" in bench.words()
    assert "Missing estimates." in bench.words()

    boot = results[(results.n == 40) & (results.method == "boot")]
    assert tables["metrics"][2]["fast"] == pytest.approx(boot.fast.mean())
    assert "note" not in tables["metrics"][2]
    failures = {(row["n"], row["method"]): row for row in tables["failures"]}
    assert failures[40, "boot"]["n_failed"] == boot.error.notna().sum()
    assert failures[40, "boot"]["commonest_error"] == "RuntimeError: diverged"
    assert sum(row["n_failed"] for row in failures.values()) == results.error.notna().sum()


def test_an_infinite_estimate_shows_and_the_json_stays_strict(bench):
    code = 'study = Study("s", grid(b=[1, np.inf]), 3, 1, lambda c, rng: {"estimate": -c["b"], "truth": 0})'
    rows = bench.init(code).work().json()["tables"]["performance"]
    assert [(row["b"], row["bias"], row["n_reps"]) for row in rows] == [(1, -1, 3), ("Inf", "-Inf", 3)]
    assert "Wild estimates, of which there are 3, are not left out" in bench.words()
    assert "could not be drawn" not in bench.report("html")


def test_names_that_the_report_also_uses_lose_nothing(bench):
    code = """
        def run(cell, rng):
            return {"estimate": 5, "truth": 0, "x": 1, "x_mcse": 2}

        tables = lambda results: [Table("metrics", pd.DataFrame({"mine": [7]}))]
        study = Study("s", grid(bias=[True, 1]), 2, 1, run, tables=tables)
    """
    tables = bench.init(code).work().json()["tables"]
    assert [(repr(row["bias (factor)"]), row["bias"]) for row in tables["performance"]] == [
        ("True", 5),
        ("1", 5),
    ]
    assert tables["metrics"] == [{"mine": 7}]
    assert tables["metrics_"][0].items() >= {"x": 1, "x_mcse": 0, "x_mcse (metric)": 2}.items()


def test_a_studys_table_keeps_its_index_and_is_rounded_only_for_reading(bench):
    code = """
        def tables(results):
            frame = pd.DataFrame({"rho": [0.123456], "gain": [0.0412345678], "gain_mcse": [0.008123]})
            return [Table("cells", frame.set_index("rho"), "Gains.")]

        study = Study("s", grid(rho=0.123456), 1, 1, lambda cell, rng: {"x": 1}, tables=tables)
    """
    (row,) = bench.init(code).work().json()["tables"]["cells"]
    assert row == {"rho": 0.123456, "gain": 0.0412345678, "gain_mcse": 0.008123}
    assert "0.123456 0.041 (0.008)" in bench.words()
    assert "| 0.123456 | 0.041 (0.008) |" in bench.report("md")
    assert "<td>0.123456</td><td>0.041 (0.008)</td>" in bench.report("html")


def test_a_table_too_long_to_read_says_so_and_is_whole_in_json(bench):
    code = """
        tables = lambda results: [Table("long", pd.DataFrame({"i": range(2500)}))]
        study = Study("s", [{}], 1, 1, lambda cell, rng: {"x": 1}, tables=tables)
    """
    assert "The first 100 of 2,500 rows; -o report.html has them all" in bench.init(code).work().words()
    assert "The first 2,000 of 2,500 rows" in bench.report("md")
    np.testing.assert_array_equal([row["i"] for row in bench.json()["tables"]["long"]], range(2500))


def test_warnings_and_provenance_are_reported(bench):
    code = 'study = Study("s", grid(warning="UserWarning: slow"), 3, 4242, lambda cell, rng: {"x": 1})'
    study = bench.init(code).work().json()
    assert study["warnings"] == [{"text": "UserWarning: slow", "tasks": 3}]
    words = bench.words()
    for fact in ("3 UserWarning: slow", "4242", study["provenance"]["code_hash"], "bench-host", "numpy 9.9"):
        assert fact in words
