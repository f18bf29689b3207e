"""After any edit, what is kept is what a fresh run would give."""

import warnings

from hypothesis import HealthCheck, Phase, assume, given, settings
from random_studies import edited_studies

from itcq.registration import amending
from itcq.registration.planning import Request
from itcq.runtime.loading import describe, load
from itcq.store import registry
from itcq.study.parts import Task


def results_of(path):
    with warnings.catch_warnings(), load(str(path), pilot=False) as runtime:
        runtime.prepare()
        parts = runtime.run_batch([Task("{}", 1)], {}, 0)
        return {result.method: result.metrics["x"] for part in parts for result in part.results}


@settings(max_examples=50)
@given(edited_studies())
def test_a_fingerprint_changes_with_its_result_and_never_with_what_it_cannot_reach(tmp_path_factory, studies):
    before, after = studies
    path = before.write(tmp_path_factory.mktemp("study"))
    old, old_results = describe(str(path), pilot=False), results_of(path)
    after.write(path.parent)
    new_results = results_of(path)
    with load(str(path), pilot=False) as runtime:
        new, by_text = runtime.fingerprints(), runtime.unchanged_since(old.code)
    for method in before.methods:
        is_kept = new.methods[method] == old.about.fingerprints.methods[method]
        if new_results[method] != old_results[method]:
            assert not is_kept and not by_text.methods[method]
        if before.reached(method) == after.reached(method):
            assert is_kept


def run_afresh(bench, study):
    bench.file = study.write(bench.folder)
    bench.db.write(lambda tx: registry.register(tx, [describe(str(bench.file), pilot=False)]))
    return rows_in(bench.work())


def rows_in(bench, columns="rep, method, x, error"):
    query = f"SELECT {columns} FROM results_toy ORDER BY rep, method"
    return bench.db.read(lambda tx: [tuple(row) for row in tx.stream(query)[1]])


@settings(
    max_examples=15,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(studies=edited_studies())
def test_an_amended_database_equals_a_fresh_run(bench, tmp_path_factory, studies):
    before, after = studies
    assume(before != after)
    amended, fresh = (type(bench)(tmp_path_factory.mktemp("study")) for _ in range(2))
    with amended.db, fresh.db:
        run_afresh(amended, before)
        path = after.write(amended.folder)
        effects = amending.amend(amended.db, str(path), Request("An edit."), dry_run=False).effects
        # The replayed sample would make up for a fingerprint that missed the edit.
        assert not any("sample" in reason for reason in effects.redone)
        kept = {method for (method,) in rows_in(amended, "method")}
        assert kept >= {name for name in before.methods if before.reached(name) == after.reached(name)}
        expected = run_afresh(fresh, after)
        assert len(expected) == after.repeats * len(after.methods)
        assert rows_in(amended.work()) == expected
