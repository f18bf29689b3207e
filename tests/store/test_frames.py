"""The frame that reports read is sorted and joined in NumPy. It must equal the rows that SQL gives."""

from functools import partial

import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from store_support import claim, description, join, register

from itcq.store import frames, registry
from itcq.store.queue import exchange
from itcq.store.recording import Outcome
from itcq.store.results import Results
from itcq.store.studies import study_id
from itcq.study.parts import Part
from itcq.study.rows import Result

CELLS = [{"n": 2**60, "link": "log"}, {"n": 1, "on": True}, {"link": 0.5, "ordinal": 3}]

methods = st.sampled_from([None, "", "a", "B", "é", "\uffff", "😀"])
metrics = st.fixed_dictionaries(
    {},
    optional={
        "x": st.none() | st.floats(allow_nan=False),
        "count": st.integers(-(2**63), 2**63 - 1),
        "ok": st.booleans(),
        "cell_id": st.sampled_from(["text", 1.5]),
    },
)
tasks = st.lists(st.lists(st.tuples(methods, metrics), min_size=1, max_size=3), min_size=1, max_size=6)


@settings(max_examples=20, suppress_health_check=list(HealthCheck))
@given(tasks)
def test_the_frame_has_the_rows_of_the_export_in_their_order(db, monkeypatch, tasks):
    def read(tx):
        results = Results(tx, study_id(tx, "toy"))
        return list(results.rows()), frames.read_frame(results)[0]

    monkeypatch.setattr(frames, "_CHUNK", 40)
    register(db, description(CELLS, 2))
    worker, outcomes = join(db), []
    for job, given_rows in zip(claim(db, worker, len(tasks)), tasks, strict=True):
        part = Part([Result(method, None, None, values) for method, values in given_rows], (), 0.1, 0.1)
        outcomes.append(Outcome(job.id, job.attempt, [part], 1e9, 0.5))
    exchange(db, worker, outcomes)
    rows, frame = db.read(read)
    db.write(partial(registry.drop, name="toy"))
    found = frame.astype(object).itertuples(index=False)
    assert [tuple(None if pd.isna(value) else value for value in row) for row in found] == rows
