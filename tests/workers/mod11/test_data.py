"""The generator draws from the registered laws."""

import numpy as np
import pytest
from scipy import stats

from itcq.workers.mod11 import study
from itcq.workers.mod11.data import generate

LEVEL = 1e-3  # Of each goodness-of-fit test. The seeds are fixed.


def sample(heterogeneity, reps=3000):
    rng = np.random.default_rng(11)
    draws = [generate({"heterogeneity": heterogeneity, "J": 6, "ipd": "half"}, rng) for _ in range(reps)]
    return [np.array(field) for field in zip(*draws, strict=True)]


def around_centres(values, separation, sd):
    """The values' probability transform, which is uniform if they are the three centres plus noise."""
    return np.mean([stats.norm.cdf(values, centre, sd) for centre in (-separation, 0, separation)], axis=0)


def is_uniform(values):
    return stats.kstest(np.ravel(values), "uniform").pvalue > LEVEL


@pytest.mark.parametrize("cell", study.cells, ids=str)
def test_a_cell_has_its_studies_and_its_ipd(cell):
    data = generate(cell, np.random.default_rng(1))
    assert len(data.x) == len(data.y) == len(data.s) == cell["J"]
    assert len(data.b) == {"one": 1, "half": cell["J"] / 2}[cell["ipd"]]


def test_covariates_standard_errors_and_interactions_follow_the_protocol():
    x, _, s, b, _ = sample("large")
    assert is_uniform(x)
    assert is_uniform((s - 0.1) / 0.2)
    assert is_uniform(stats.norm.cdf(b, 0.4, 2 * s[:, :3]))
    assert abs(np.corrcoef(x.ravel(), s.ravel())[0, 1]) < 4 / np.sqrt(x.size)


@pytest.mark.parametrize(("heterogeneity", "separation"), [("one", 0), ("small", 0.3), ("large", 0.9)])
def test_studies_and_the_target_come_from_the_same_clusters(heterogeneity, separation):
    x, y, s, _, theta = sample(heterogeneity)
    assert is_uniform(around_centres(y + 0.3 - 0.4 * x, separation, np.hypot(s, 0.05)))
    assert is_uniform(around_centres(theta - 0.3, separation, 0.05))
    assert not is_uniform(around_centres(theta - 0.3, separation + 0.05, 0.05))


def test_every_study_and_the_target_choose_their_clusters_independently():
    _, y, _, _, theta = sample("large")
    correlation = np.corrcoef(np.column_stack([y, theta]), rowvar=False)
    assert abs(correlation - np.eye(7)).max() < 4 / np.sqrt(len(theta))


def test_tempering_at_one_half_doubles_both_variances():
    data = generate(study.cells[1], np.random.default_rng(1))
    of_y, of_b = data.variances(0.5)
    assert of_y == pytest.approx(2 * data.s**2)
    assert of_b == pytest.approx(2 * (2 * data.s[:3]) ** 2)
