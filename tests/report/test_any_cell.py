"""A claim whose checks must all be met in one cell and estimand."""

import itertools

import pytest

# Each rep is its mean plus or minus 1 in turn, so with 26 reps every MCSE is 0.2.
STUDY = """
MEANS = %r

def run(cell, rng):
    return [
        {"method": method, "estimand": estimand, "x": x, "y": y}
        for (n, method, estimand), (x, y) in MEANS.items()
        if n == cell["n"]
    ]

def noisy(name):
    return lambda rows: stats.mean(rows[name] + np.where(rows.rep %% 2, 1, -1))

claim = Claim("c", "Somewhere it is so.", [%s], any_cell=%r)
study = Study("s", grid(n=sorted({key[0] for key in MEANS})), 26, 1, run, claims=[claim])
"""
EXACT = "Check('x', 'x', above=0), Check('y', 'y', above=0)"
NOISY = "Check('x', noisy('x'), above=0), Check('y', noisy('y'), above=0)"


def judged(bench, means, checks=EXACT, any_cell=True):
    return bench.init(STUDY % (means, checks, any_cell)).work().json()["findings"][0]


def results(finding):
    return [(check["estimate"], check["passed"], check["near"]) for check in finding["checks"]]


@pytest.mark.parametrize("other", [(2, "m", "a"), (1, "m", "b"), (1, "k", "a")], ids=str)
def test_checks_that_are_met_apart_do_not_make_it_hold(bench, other):
    finding = judged(bench, {(1, "m", "a"): (1, -1), other: (-1, 1)})
    assert (finding["outcome"], finding["any_cell"]["met"]) == ("fails", [])
    assert [check["tally"]["outside"] for check in finding["checks"]] == [1, 1]
    assert "All its checks are met together in none of the" in bench.words()


def test_separate_checks_of_any_cell_may_be_met_apart(bench):
    checks = EXACT.replace("above=0", "above=0, cells='any'")
    finding = judged(bench, {(1, "m", "a"): (1, -1), (2, "m", "a"): (-1, 1)}, checks, any_cell=False)
    assert (finding["outcome"], finding["any_cell"]) == ("holds", None)


def test_it_names_the_places_and_shows_each_check_in_the_best(bench):
    means = {(1, "m", "a"): (9, 1), (1, "m", "b"): (9, -1), (2, "m", "a"): (-1, 9), (2, "m", "b"): (2, 3)}
    finding = judged(bench, means, NOISY)
    assert finding["outcome"] == "holds"
    assert finding["any_cell"] == {"total": 4, "met": ["n = 2; b", "n = 1; a"], "shown_at": "n = 2; b"}
    assert results(finding) == [(2, True, False), (3, True, False)]
    said = "Somewhere it is so. All its checks are met together in 2 of the 4 cells and estimands searched"
    assert f"Verdict: holds. {said}, the best first: n = 2, b; n = 1, a." in bench.words()
    assert all("These estimates are at n = 2, b." in bench.report(kind) for kind in ("md", "html"))
    bench.file.unlink()  # Its checks are functions, so now the finding is the stored one.
    assert bench.json()["findings"] == [finding]


def test_a_claim_that_fails_is_shown_where_it_comes_closest(bench):
    finding = judged(bench, {(1, "m", "a"): (9, -2), (2, "m", "a"): (1, -0.25)}, NOISY)
    assert results(finding) == [(1, True, False), (-0.25, False, True)]
    assert "The closest is n = 2, a. ! Near miss." in bench.words()


@pytest.mark.parametrize(("cells", "narrow"), [(2, False), (20, True)])
@pytest.mark.parametrize("any_cell", [True, False])
def test_a_winner_among_many_needs_more_room_than_one_among_few(bench, cells, narrow, any_cell):
    means = {(n, "m", "a"): (-1 if n else 0.5, 0) for n in range(cells)}  # The winner has 2.5 MCSE.
    check = f"Check('x', noisy('x'), above=0, cells={'every' if any_cell else 'any'!r})"
    assert results(judged(bench, means, check, any_cell)) == [(0.5, True, narrow)]
    assert ("The best of so many cells could have met by chance: x" in bench.words()) == narrow


def test_a_row_without_an_estimand_serves_each_estimand_of_its_cell(bench):
    means = {(n, "m", None): (x, None) for n, x in [(1, -1), (2, 1)]}
    means |= {(n, "m", name): (None, y) for n, (name, y) in itertools.product([1, 2], [("a", -1), ("b", 1)])}
    assert judged(bench, means)["any_cell"] == {"total": 4, "met": ["n = 2; b"], "shown_at": "n = 2; b"}


def test_only_the_cells_that_every_check_selects_are_searched(bench):
    checks = "Check('x', 'x', above=0), Check('y', 'y', above=0, where={'n': 1})"
    finding = judged(bench, {(1, "m", "a"): (-1, 1), (2, "m", "a"): (1, 1)}, checks)
    assert (finding["outcome"], finding["any_cell"]["total"]) == ("fails", 1)


def test_a_cell_that_is_not_searched_needs_no_results_and_is_not_named(bench):
    checks = "Check('x', 'x', above=0), Check('y', 'y', above=0, where={'n': [1, 2]})"
    means = {(1, "m", "a"): (1, 1), (2, "m", "a"): (2, -1), (3, "m", "a"): (None, 1), (4, "m", "a"): (9, 1)}
    finding = judged(bench, means, checks)
    assert (finding["outcome"], finding["checks"][0]["tally"]["total"]) == ("holds", 2)


def test_of_exact_values_that_miss_the_nearest_is_the_closest(bench):
    finding = judged(bench, {(1, "m", "a"): (-100, 1), (2, "m", "a"): (-1, 1)})
    assert finding["any_cell"]["shown_at"] == "n = 2; a"


def test_a_check_that_is_within_its_mcses_does_not_choose_the_best(bench):
    checks = "Check('x', noisy('x'), above=0), Check('y', noisy('y'), within_mcse=3)"
    finding = judged(bench, {(1, "m", "a"): (0.65, 0), (2, "m", "a"): (5, 0.2)}, checks)
    assert finding["any_cell"]["met"] == ["n = 2; a", "n = 1; a"]


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        ("'y', where={'estimand': 'b'}", "share no cell and estimand"),
        ("'z'", "neither a measure nor a metric"),
        ("'y'", "has 0 of its 26 registered reps"),
    ],
)
def test_a_search_that_cannot_be_made_everywhere_is_undetermined(bench, second, reason):
    means = {(1, "m", "a"): (1, 1), (1, "m", "b"): (1, 1), (2, "m", "a"): (1, None), (2, "m", "b"): (1, 1)}
    checks = f"Check('x', 'x', above=0, where={{'estimand': 'a'}}), Check('y', {second}, above=0)"
    finding = judged(bench, means, checks)
    assert finding["outcome"] == "undetermined"
    assert reason in finding["text"]
    assert "met together" not in bench.words()


def test_the_registration_and_an_amendment_say_that_the_cell_is_the_same(bench):
    means = {(1, "m", "a"): (1, 1), (2, "m", "a"): (1, -1)}
    bench.init(STUDY % (means, EXACT, True))
    assert (
        "x is > 0 in some cell and estimand. - y: y is > 0 in that same cell and estimand." in bench.words()
    )
    assert bench.json()["claims"][0]["any_cell"] is True
    bench.work().amend(STUDY % (means, EXACT, False), "Stricter")
    assert "y is > 0 in that same cell and estimand after: Somewhere it is so." in bench.words()
    assert "Rules changed" in bench.words()
    assert bench.json()["findings"][0]["outcome"] == "fails"
