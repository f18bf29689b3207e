"""Slips in a study's code that would otherwise pass for results."""

import pytest

from itcq.store.stored_study import read_study

STUDY = """
def run(cell, rng):
    b = rng.normal()
    return {row}

study = Study("s", grid(n=[1, 2]), 20, 1, run)
"""


def notices(study):
    return {notice["topic"]: notice["text"] for notice in study["notices"]}


@pytest.mark.parametrize(
    ("row", "topic", "detail"),
    [
        ("{'estimate': b, 'truth': 0, 'SE': 1}", "Name not recognised", "“SE”"),
        ("{'estimate.x': b, 'truth': 0}", "Name not recognised", "“estimate.x”"),
        ("{'estimate': str(b), 'truth': 0}", "Text for a number", "estimate in 40 rows"),
        ("{'estimate': b, 'truth': None}", "No performance measures", "“truth”"),
        ("{'estimate': b, 'truth': 0, 'se': -1}", "Impossible intervals", "40 rows"),
        ("{'estimate': b, 'truth': 0, 'se': 1, 'df': 0}", "Impossible intervals", "40 rows"),
        ("{'p_value': 5}", "Impossible p-values", "40 rows"),
        ("{'p.value': '<0.001'}", "Text for a number", "p.value in 40 rows"),
        ("{'estimate': b, 'truth': 0, 'p_value': 0.5 if b > 0 else None}", "Missing p-values", "power"),
        ("{'method': 'm', 'estimate': b, 'truth': 0, 'lower': b - 1}", "Half an interval", "from m"),
        ("{'estimate': 0.1 * cell['n'], 'truth': 0}", "Identical reps", "seed"),
    ],
)
def test_a_slip_is_named_beside_the_verdict(bench, row, topic, detail):
    found = notices(bench.init(STUDY.format(row=row)).work().json())
    assert list(found) == [topic]
    assert detail in found[topic]


def test_one_methods_wrong_name_is_pointed_out_though_another_has_the_right_one(bench):
    rows = "[{'method': 'a', 'estimate.x': b, 'truth': 0}, {'method': 'b', 'estimate': b, 'truth': 0}]"
    assert "“estimate.x”" in notices(bench.init(STUDY.format(row=rows)).work().json())["Name not recognised"]


@pytest.mark.parametrize(
    "row",
    [
        "{'estimate': b, 'truth': 0, 'se': 1, 'se.robust': 2}",
        "{'estimate': b, 'truth': 0, 'lower': b - 1, 'upper': np.inf}",
        "{'estimate': b, 'SE': 1}",
        "{'estimate': b, 'truth': 0, 'SE': 1, 'std.error': 1}",
        "{'estimate': b, 'truth': 0, 'lower.predictive': -1}",
        "{'estimate': b if cell['n'] == 1 else 0, 'truth': 0}",
        "[{'method': m, 'estimate': x, 'truth': 0} for m, x in {'oracle': 0, 'mean': b}.items()]",
    ],
)
def test_a_sound_study_has_no_notice(bench, row):
    assert notices(bench.init(STUDY.format(row=row)).work().json()) == {}


def test_an_interval_that_runs_backwards_is_missing_and_not_a_miss(bench):
    row = "{'estimate': b, 'truth': 0, 'se': -b, 'lower': -1, 'upper': 1 if b > 0 else -2}"
    for cell in bench.init(STUDY.format(row=row)).work().json()["tables"]["performance"]:
        assert (cell["coverage"], cell["power"], cell["n_reps"]) == (1, 0, 20)
        assert 0 < cell["coverage_n"] < 20


def test_a_blank_row_is_missing_for_every_method_and_is_no_method_itself(bench):
    row = "{'a': None} if b > 0 else [{'method': m, 'estimate': b, 'truth': 0} for m in 'ab']"
    rows = bench.init(STUDY.format(row=row)).work().json()["tables"]["performance"]
    assert [row["method"] for row in rows] == ["a", "b"] * 2
    assert all(0 < row["n_missing"] == 20 - row["n_reps"] for row in rows)


@pytest.mark.parametrize("run", ["run", "compare(run, {'m': lambda row, cell, rng: row})"])
@pytest.mark.parametrize(("seeding", "noticed"), [("np.random.seed(1)", True), ("pass", False)])
def test_a_constant_seed_in_a_task_is_noticed(itcq, run, seeding, noticed):
    body = f"x = rng.normal(); {seeding}; return {{'x': x + np.random.normal()}}"
    itcq("run", itcq.study(body, run=run), "-j", 1)
    assert ("Seed set in a task" in notices(itcq.report())) == noticed


def test_wild_estimates_are_named_and_stay_in_the_measures(bench):
    code = """
        def run(cell, rng):
            b, u = rng.normal(), rng.random()
            glm = {"method": "glm", "estimate": 25 + b if u < 0.03 else b, "se": 1, "truth": 0}
            return [glm, glm | {"method": "table", "estimate": np.inf if u < 0.03 else b}]

        study = Study("s", [{}], 200, 1, run)
    """
    study = bench.init(code).work().json()
    glm = read_study(bench.db, "s").results.query("method == 'glm'").sort_values("task_id")
    wild, tame = glm[glm.estimate > 15], glm[glm.estimate < 15]
    assert len(wild) > 2
    assert notices(study)["Wild estimates"].count(", ".join(map(str, wild.task_id))) == 2
    tables = study["tables"]
    assert [row["task_id"] for row in tables["wild_estimates"]] == 2 * list(wild.task_id)
    assert [row["bias"] for row in tables["performance"]] == [pytest.approx(glm.estimate.mean()), "Inf"]
    without = [row for row in tables["performance_without_wild"] if row["wild"] == "without"]
    expected = pytest.approx((len(tame), tame.estimate.std(), 0))
    assert [(row["n_reps"], row["empirical_se"], row["relative_precision"]) for row in without] == [
        expected
    ] * 2
