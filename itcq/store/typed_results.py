"""A study's results with the narrowest exact type for each column, as R would hold them."""

from functools import partial
from typing import Any

import pandas as pd

from itcq.store.engine.transaction import Transaction
from itcq.store.frames import read_frame
from itcq.store.results import Results
from itcq.store.studies import registration
from itcq.study.cells import level_json
from itcq.study.rows import ESTIMAND_NAMES


def typed_results(tx: Transaction, name: str) -> pd.DataFrame:
    """Factors that hold text, and `method`, are categories in registered order. Integers stay integers."""
    stored = registration(tx, name)
    results, description = Results(tx, stored.id), stored.description
    frame, _, _ = read_frame(results)
    for column, kinds in results.kinds.items():
        if kinds and kinds <= {"int", "bool"} and frame[column].dtype.kind == "f":
            frame[column] = frame[column].astype("Int64")
    orders: dict[str, list[Any]] = {"method": list(description.about.methods)}
    for column in results.factors:
        if "str" in results.kinds[column]:
            in_cells = [cell.get(column) for cell in description.design.cells.values()]
            orders[column] = [*description.about.orders.get(column, ()), *in_cells]
    for column in ESTIMAND_NAMES:
        if column in results.metrics and results.kinds[column] == {"str"}:
            orders[column] = []
    for column, registered in orders.items():
        numbers = {_text(level) for level in registered if isinstance(level, int | float)}
        label = partial(_label, numbers=numbers)
        texts = frame[column].astype(object).map(label, na_action="ignore")
        levels = [*(label(level) for level in registered if level is not None), *texts.dropna().unique()]
        frame[column] = pd.Categorical(texts, list(dict.fromkeys(levels)))
    return frame


def _label(level: Any, numbers: set[str]) -> str:
    """Text that reads like one of the factor's numbers is put in quotes, so that the two stay apart."""
    return level_json(level) if isinstance(level, str) and level in numbers else _text(level)


def _text(level: Any) -> str:
    """A factor may mix text with numbers and vectors. The database has true and false as 1 and 0."""
    return level if isinstance(level, str) else level_json(int(level) if isinstance(level, bool) else level)
