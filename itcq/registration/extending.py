"""`itcq extend`: more reps, with no edit to the study."""

from collections.abc import Sequence
from functools import partial

from itcq import limits
from itcq.errors import ItcqError
from itcq.registration.refreshing import adopt_released
from itcq.registration.selecting import cells_in, parse_where
from itcq.stats.names import MEASURES
from itcq.store import amending
from itcq.store.amending import Amendment, Effects
from itcq.store.database import Database
from itcq.store.results import Results
from itcq.store.seeding import reps_by_cell
from itcq.store.studies import registration
from itcq.study.selection import ROW_KEYS
from itcq.study.spelling import suggestion
from itcq.study.until import Extension, Until


def extend(
    db: Database, name: str, reason: str, repeats: int | Until, where: Sequence[str]
) -> tuple[Extension, Effects]:
    adopt_released(db, [name])
    stored = db.read(partial(registration, name=name))
    study = stored.description
    chosen = parse_where(where, study)
    rows = {key: chosen.pop(key) for key in ROW_KEYS if key in chosen and key not in study.design.factors}
    have = db.read(partial(reps_by_cell, study_id=stored.id))
    reps = [have[key] for key in cells_in(chosen, study)]
    if isinstance(repeats, Until):
        metrics = db.read(lambda tx: Results(tx, stored.id).metrics)
        if repeats.of not in (*MEASURES, *metrics):
            hint = suggestion(repeats.of, [*MEASURES, *metrics])
            raise ItcqError(f"{repeats.of!r} is neither a measure nor a metric of {name}. {hint}")
        repeats = Until(repeats.mcse, repeats.of, repeats.least, repeats.most, rows)
    elif rows:
        raise ItcqError(
            "Every method and estimand gets the same reps, so with --repeats, --where takes only factors."
        )
    most = repeats if isinstance(repeats, int) else repeats.most
    if most <= min(reps):
        raise ItcqError(
            f"Those cells already have {min(reps):,} reps or more. Give the number to have in all."
        )
    if most * len(reps) > limits.TASKS:
        raise ItcqError(f"That makes up to {most * len(reps):,} tasks; the limit is {limits.TASKS:,}.")
    extension = Extension(repeats, chosen)
    amendment = Amendment(study, reason, [f"extended to {extension}"], extension=extension)
    return extension, db.write(lambda tx: amending.amend(tx, stored, amendment))
