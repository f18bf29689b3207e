"""Driving the store directly, as a worker does."""

import uuid
from functools import partial

from itcq.store import amending, registry, workers
from itcq.store.queue import ClaimRequest, UsualSeconds, exchange
from itcq.store.recording import Interruption, Outcome
from itcq.store.studies import registration
from itcq.study.cells import keyed_cells
from itcq.study.code import Code
from itcq.study.description import About, Description
from itcq.study.design import Design
from itcq.study.parts import Part
from itcq.study.rows import Result


def description(cells=({"n": 1}, {"n": 2}), repeats=3, name="toy", seed=1, **about):
    keyed = keyed_cells(cells)
    design = Design(seed, keyed, dict.fromkeys(keyed, repeats))
    made = Description(
        name, False, "mod11", design.to_json(), design.hash, Code({}), About(edition=2, **about)
    )
    vars(made)["design"] = design
    return made


def register(db, *descriptions):
    return db.write(partial(registry.register, descriptions=descriptions))


def amend(db, new, *redo):
    amendment = amending.Amendment(new, "why", [], list(redo))
    return db.write(lambda tx: amending.amend(tx, registration(tx, new.name), amendment))


def join(db):
    return db.write(lambda tx: workers.join(tx, uuid.uuid4().hex, "here", "a processor"))


def claim(db, worker, most, *, outcomes=(), cost=0.001):
    request = ClaimRequest(most, 0.2, lambda study: UsualSeconds(cost, cost))
    return exchange(db, worker, outcomes, request=request).jobs


def outcome(job, kind=None, wall=0.001, metrics=None, **more):
    """`kind` is None for a success, 'error', or a kind of interruption."""
    part = Part([Result(None, kind, None, {} if kind else metrics or more)], (), wall, wall)
    if kind in (None, "error"):
        return Outcome(job.id, job.attempt, [part], 1e9, 0.5)
    return Outcome(job.id, job.attempt, [], 1e9, 0.5, Interruption(kind, part))


def rows(db, query):
    return db.read(lambda tx: list(tx.stream(query)[1]))
