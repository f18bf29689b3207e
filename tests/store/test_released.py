"""A database written by the first release opens whole."""

import shutil
import sqlite3
from contextlib import closing

import pandas as pd
from support import ROOT

RELEASED = ROOT / "tests/data/schema1"


def test_everything_is_there_and_the_study_goes_on(itcq):
    with closing(sqlite3.connect(itcq.db)) as connection:
        connection.executescript((RELEASED / "database.sql").read_text("utf-8"))

    itcq("export", "released", "-o", "now.csv")
    now, then = (
        pd.read_csv(path, dtype={"count": str}) for path in (itcq.folder / "now.csv", RELEASED / "export.csv")
    )
    pd.testing.assert_frame_equal(now, then, rtol=1e-14)
    assert itcq.progress("released") == (1, 0, 3, 2)
    assert itcq.rows("SELECT version, reason, rerun FROM versions") == [(1, None, 0), (2, "One more rep", 1)]
    assert itcq.value("SELECT count(*) FROM superseded_released") == 6
    assert itcq.value("SELECT count(*) FROM failures WHERE traceback LIKE '%no convergence%'") == 4
    assert itcq.value("SELECT count(*) FROM tasks WHERE warnings = 'UserWarning: careful'") == 3
    assert itcq.value("SELECT count(*) FROM workers") == 2
    assert itcq.report()["findings"][0]["outcome"] == "positive"

    shutil.copy(RELEASED / "released.py", itcq.folder)
    assert "It matches" in itcq("replay", 2).stdout
    itcq("work")
    assert itcq.progress("released") == (0, 0, 3, 3)
