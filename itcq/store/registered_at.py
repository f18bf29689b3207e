"""When a study was first registered."""

from sqlalchemy import func, select

from itcq.store.engine.transaction import Transaction
from itcq.store.tables import version


def registered_at(tx: Transaction, study_id: int) -> float:
    return float(tx.value(select(func.min(version.c.created_at)).where(version.c.study_id == study_id)) or 0)
