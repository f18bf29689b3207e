"""After any edit, what is kept is what a fresh run would give."""

import warnings

from hypothesis import given, settings
from random_studies import edited_studies

from itcq.runtime.loading import describe, load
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
