"""Driving the store directly, as a worker does."""

import uuid
from functools import partial

from itcq.store import registry, workers
from itcq.store.queue import ClaimRequest, exchange
from itcq.store.recording import Outcome
from itcq.study.cells import keyed_cells
from itcq.study.code import Code
from itcq.study.description import About, Description
from itcq.study.design import Design


def description(cells=({"n": 1}, {"n": 2}), repeats=3, name="toy", seed=1):
    keyed = keyed_cells(cells)
    design = Design(seed, keyed, dict.fromkeys(keyed, repeats))
    made = Description(name, False, "mod11", design.to_json(), design.hash, Code({}), About(edition=2))
    vars(made)["design"] = design
    return made


def register(db, *descriptions):
    return db.write(partial(registry.register, descriptions=descriptions))


def join(db):
    return db.write(lambda tx: workers.join(tx, uuid.uuid4().hex, "here", "a processor"))


def claim(db, worker, most, *, outcomes=(), cost=0.001):
    return exchange(db, worker, outcomes, request=ClaimRequest(most, 0.2, lambda study: cost)).jobs


def outcome(job, kind=None, wall=0.001, **metrics):
    return Outcome(job.id, job.attempt, kind, [(None, kind, None, metrics)], None, 1e9, wall, wall, 0.5)


def rows(db, query):
    return db.read(lambda tx: list(tx.stream(query)[1]))
