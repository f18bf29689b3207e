import pytest
from store_support import amend, claim, description, join, outcome, register, rows

from itcq import limits
from itcq.errors import CodeUnavailable, StudyError
from itcq.store import Database
from itcq.store.amending import Redo
from itcq.store.queue import NEXT_PENDING, exchange

ORDER = "SELECT study, cell, rep FROM tasks ORDER BY position"


def test_all_studies_share_one_seeded_random_order(db, tmp_path):
    a, b = description(repeats=50, name="a"), description(repeats=50, name="b")
    register(db, a, b)
    order = rows(db, ORDER)
    assert sorted(order) == [(s, f'{{"n":{n}}}', rep) for s in "ab" for n in (1, 2) for rep in range(1, 51)]
    assert len({task[:2] for task in order[:20]}) == 4
    for name, studies, same in (
        ("same", (b, a), True),
        ("other", (a, description(repeats=50, name="b", seed=2)), False),
    ):
        with Database(str(tmp_path / name), create=True) as again:
            register(again, *studies)
            assert (rows(again, ORDER) == order) == same
    assert [job.id for job in claim(db, join(db), 20)] == list(range(1, 21))


def test_a_claim_is_cut_by_each_cells_measured_cost(db):
    register(db, description(repeats=100))
    worker, cost = join(db), {'{"n":1}': 0.001, '{"n":2}': 5.0}
    jobs, seen = claim(db, worker, 10), []
    while jobs := claim(db, worker, 50, outcomes=[outcome(job, wall=cost[job.task.cell]) for job in jobs]):
        assert len(jobs) == 1 or all(cost[job.task.cell] < 1 for job in jobs)
        seen.append(len(jobs))
    assert max(seen) > 1


def test_registering_is_all_or_nothing(db):
    register(db, description())
    worker = join(db)
    exchange(db, worker, [outcome(job) for job in claim(db, worker, 1)])
    with pytest.raises(CodeUnavailable, match="repeats: 3 -> 4"):
        register(db, description(name="another"), description(repeats=4))
    assert rows(db, "SELECT study FROM progress") == [("toy",)]


def test_names_that_would_share_a_view_are_refused(db):
    with pytest.raises(StudyError, match="share one SQL view"):
        register(db, description(name="a-b"), description(name="A_b"))


def test_the_limit_on_tasks_counts_every_study(db):
    register(db, description())
    with pytest.raises(StudyError, match="limit for one database"):
        register(db, description([{}], repeats=limits.TASKS, name="huge"))


def test_an_amendment_ends_claims_on_the_old_code(db):
    register(db, description())
    worker = join(db)
    first, second = claim(db, worker, 2)
    amend(db, description(repeats=4))
    assert not exchange(db, worker, [outcome(first)], keep=[second.id]).kept
    assert rows(db, "SELECT pending, running, done FROM progress") == [(8, 0, 0)]


def test_a_smaller_design_supersedes_the_results_outside_it_and_can_grow_again(db):
    register(db, description(repeats=10))
    worker = join(db)
    exchange(db, worker, [outcome(job) for job in claim(db, worker, 15)])
    done = set(rows(db, "SELECT n, rep FROM results_toy"))
    inside = {(n, rep) for n, rep in done if n == 1 and rep <= 4}
    for design in (description([{"n": 1}], repeats=4), description(repeats=10)):
        amend(db, design)
        assert set(rows(db, "SELECT n, rep FROM results_toy")) == inside
        assert set(rows(db, "SELECT n, rep FROM superseded_toy")) == done - inside
        assert rows(db, "SELECT pending, done FROM progress") == [
            (design.design.tasks - len(inside), len(inside))
        ]
    assert sorted(rows(db, ORDER)) == [("toy", f'{{"n":{n}}}', rep) for n in (1, 2) for rep in range(1, 11)]


def test_a_rerun_frees_the_old_names(db):
    register(db, description([{"n": 1}], repeats=1))
    worker = join(db)
    exchange(db, worker, [outcome(job, SE=1, sd=2, kept=3) for job in claim(db, worker, 1)])
    amend(db, description([{"sd": 4}], 1), Redo())
    exchange(db, worker, [outcome(job, se=5, n=6, kept=7) for job in claim(db, worker, 1)])
    names = db.read(lambda tx: tx.stream("SELECT * FROM results_toy")[0])
    assert names[1:-3] == ["sd", "rep", "method", "kept", "n", "se"]
    assert rows(db, "SELECT sd, se, n, kept FROM results_toy") == [(4, 5, 6, 7)]
    assert rows(db, 'SELECT n, "SE", _sd, kept FROM superseded_toy') == [(1, 1, 2, 3)]


@pytest.mark.parametrize(
    ("query", "index"),
    [
        (NEXT_PENDING.params(study=1, most=10), "itcq_task_pending"),
        ("SELECT id FROM itcq_task WHERE state = 'running' AND worker_id = 1", "itcq_task_running"),
        ("SELECT * FROM progress", "itcq_task_running"),
    ],
)
def test_sqlite_never_scans_the_tasks(tmp_path, query, index):
    with Database(str(tmp_path / "itcq.db"), create=True) as db:
        register(db, description())
        query = query if isinstance(query, str) else db.read(lambda tx: tx.sql(query))
        plan = [step[-1] for step in rows(db, f"EXPLAIN QUERY PLAN {query}")]
    assert any(index in step for step in plan)
    assert not {"SCAN t", "SCAN itcq_task", "USE TEMP B-TREE FOR ORDER BY"} & set(plan)
