"""What a statistic knows of the rows that it was given, whatever pandas did on the way."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

from itcq import stats
from itcq.analysis.results import Results
from itcq.stats import Estimate

NAN = np.nan
# Task 2 failed in both methods, and b gave no p-value in task 3.
PLAIN = pd.DataFrame(
    {
        "task_id": [0, 0, 1, 1, 2, 2, 3, 3],
        "n": [10, 10, 10, 10, 20, 20, 20, 20],
        "k": [1, 1, 1, 1, NAN, NAN, NAN, NAN],
        "method": list("abababab"),
        "error": [None, None, None, None, "Boom", "Boom", None, None],
        "pv": [0.01, 0.5, 0.01, 0.02, NAN, NAN, 0.7, NAN],
        "x": [1.0, 2, 3, 4, NAN, NAN, 7, 8],
        "se": [1.0, 1, 1, 1, NAN, NAN, 1, 1],
        "note": ["odd", None, None, None, None, None, None, None],
    }
)
RAN = [0, 1, 2, 3, 6, 7]


def evaluate(expression):
    return eval(expression, {"r": Results.of(PLAIN, ["n", "k"]).copy(), "np": np, "pd": pd, **vars(stats)})


@pytest.mark.parametrize(
    ("expression", "rows"),
    [
        ("mean(r.x)", RAN),
        ("median(r[r.n == 20].x)", [6, 7]),
        ("mean(np.log(r.query('n == 10').x) / 2)", [0, 1, 2, 3]),
        ("mean(r.sort_values('x', ascending=False).dropna(subset='x').x.head(2))", [6, 7]),
        ("mean(dict(list(r.groupby('method')))['b'].x)", [1, 3, 7]),
        ("r.groupby('n').x.apply(mean)[20]", [6, 7]),
        ("mean(r.x - r.groupby('n').x.transform('mean'))", RAN),
        ("mean(r.groupby('n').x.apply(lambda x: x - 1))", RAN),
        ("mean(pd.concat([r.x[:1], r.x[6:]]))", [0, 6, 7]),
        ("mean(pd.Series(np.ones(8), r.index)[r.n == 10])", [0, 1, 2, 3]),
        ("power(*interval(r.x, r.se))", RAN),
        ("coverage(0, *interval(r.x[r.n == 20], 1))", [6, 7]),
        ("relative_error(r.x, 0, r.se)", RAN),
        ("paired_difference(r, 'pv', 'a', 'b')", [0, 1, 2, 3]),
        ("mean(abs(np.subtract(*paired(r[r.n == 20], 'x', 'a', 'b'))))", [6, 7]),
        ("mean(r.x)._replace(estimate=1)", RAN),
    ],
)
def test_an_estimate_knows_its_rows(expression, rows):
    assert sorted(evaluate(expression).rows) == rows


@pytest.mark.parametrize(
    "values",
    [
        "r[r.n == 20].reset_index(drop=True).x",
        "r[r.n == 20].reset_index().x",
        "r[r.n == 20].x.reset_index(drop=True)",
        "r.sort_values('x', ignore_index=True).x",
        "pd.concat([r[6:], r[:2]], ignore_index=True).x",
        "r[6:].merge(r[6:], on='task_id').x_x",
        "r.set_index('task_id').x",
        "r.groupby('task_id').x.mean()",
        "r.pivot(index='task_id', columns='method', values='x').a",
        "r.x.to_numpy()",
        "paired(r, 'x', 'a', 'b')[0][::-1]",
    ],
)
def test_an_index_that_was_made_anew_is_never_taken_for_the_original(values):
    assert evaluate(f"mean({values})").rows is None


@pytest.mark.parametrize(
    ("hits", "yes", "n"),
    [
        ("r.pv < 0.05", 3, 5),
        ("r.pv < 0.9", 5, 5),  # These are the very values of r.pv.notna(), but another question.
        ("r.pv.notna()", 5, 8),
        ("r.pv.map(pd.notna)", 5, 8),
        ("np.isfinite(r.x)", 6, 8),
        ("r.error.notna()", 2, 8),
        ("r.error == 'Boom'", 2, 8),
        ("r.k == 1", 4, 8),
        ("r.note == 'odd'", 1, 6),
        ("r.pv.fillna(1) < 0.05", 3, 8),
        ("r.pv.notna() & (r.pv < 0.05)", 3, 8),
        ("r.error.notna() | (r.x > 7)", 3, 8),
        ("(r.pv < 0.05).mask(r.pv.isna(), True)", 6, 8),
        ("~(r.pv < 0.05)", 2, 5),
        ("1 - (0.05 > r.pv).astype(int)", 2, 5),
        ("r.pv.lt(0.05)[r.method == 'a']", 2, 3),
        ("r.x.between(2, 7)", 4, 6),
        ("r.x.isin([1, 2])", 2, 6),
        ("r.pv.apply(lambda p: p < 0.05)", 3, 5),
        ("(r.x - r.se <= 2) & (2 <= r.x + r.se)", 3, 6),
        ("np.logical_and(r.x > 1, r.x < 8)", 4, 6),
        ("np.abs(r.x / r.se) > 1.96", 5, 6),
        ("r.assign(hit=r.pv < 0.05).query('n == 20').hit", 0, 1),
        ("r.assign(hit=r.pv < 0.05).loc[r.method == 'a', 'hit']", 2, 3),
        ("r.assign(hit=r.pv < 0.05).groupby('method').hit.get_group('b')", 1, 2),
        ("r.assign(hit=r.pv < 0.05).assign(hit=False).hit", 0, 8),
        ("np.where(r.pv < 0.05, 1, 0)", 3, 5),
        ("np.where(r.pv.isna(), 0, r.pv < 0.05)", 3, 8),
        ("r.assign(hit=np.where(r.pv < 0.05, 1, 0)).query('n == 20').hit", 0, 1),
        ("r.reset_index(drop=True).pv < 0.05", 3, 5),
        ("r.pivot(index='task_id', columns='method', values='pv').a < 0.05", 2, 3),
        ("np.less(*paired(r, 'pv', 'a', 'b'))", 2, 2),
        ("(interval(r.x, r.se)[0] < 1) & (interval(r.x, r.se)[1] > 1)", 2, 6),
        ("interval(r.x, r.se)[0] <= r.se", 2, 6),
    ],
)
def test_a_comparison_with_a_missing_value_is_no_answer(hits, yes, n):
    for statistic in ("proportion", "mean"):
        share = evaluate(f"{statistic}({hits})")
        assert (share.estimate, share.n) == (pytest.approx(yes / n), n)


@pytest.mark.parametrize(
    "expression",
    [
        "r[~(r.pv < 0.05)].task_id",
        "np.where(r.pv < 0.05, 1, 2)",
        "(r.pv != 0.01).astype(int).cumsum()",
        "r.assign(hit=r.pv < 0.05).groupby('n').hit.mean()",
        "(r.pv < 0.05)[:3] | (r.x > 3)[2:]",
        "r.method.isin(['a']) & np.array([True, False] * 4)",
        "r.loc[3, 'x'] + r.x[0] + r.iloc[1].x",
        "r.apply(lambda row: row.x > 2, axis=1)",
        "r.reset_index().columns",
        "[np.mean(r.x), np.nanmedian(r.x), np.corrcoef(r.n, r.task_id)[0, 1], np.dot(r.n, r.n)]",
        "np.concatenate([np.round(r.n), np.clip(r.n, 0, 15), np.unique(r.n), np.where(r.x > 3)[0]])",
        "np.where(r.x > 3, 'high', 'low')",
        "r.x.lt(r.pv, fill_value=0)",
    ],
)
def test_other_code_sees_what_pandas_gives(expression):
    assert np.array_equal(evaluate(expression), eval(expression, {"r": PLAIN, "np": np}))


def test_an_estimate_is_still_a_named_tuple_of_three():
    value = evaluate("mean(r.se)")
    estimate, mcse, n = value
    assert value == Estimate(estimate, mcse, n) == Estimate._make([1, 0, 6]) == (1, 0, 6)
    assert (hash(value), repr(value)) == (hash((1, 0, 6)), "Estimate(estimate=1.0, mcse=0.0, n=6)")
    assert pd.DataFrame([value]).to_dict("records") == [value._asdict()]
    assert value._replace(n=2).rows is None
    for again in (pickle.loads(pickle.dumps(value)), copy.deepcopy(value)):
        assert (again, again.rows.tolist()) == (value, RAN)
    with pytest.raises(AttributeError):
        value.n = 1
