"""The design and rule of maic.py, with the data and methods in R: `itcq run maic_r.py`."""

import maic

from itcq import RFunction, Study

study = Study(
    "maic-r",
    cells=maic.study.cells,
    repeats=500,
    seed=2010,
    run=RFunction("maic.R", "one_rep"),
    decide=maic.decide,
    reference="bucher",
)
