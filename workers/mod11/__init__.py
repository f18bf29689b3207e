"""MOD-11: a Dirichlet-process mixture over study populations, and what tempering moves."""

from itcq import Pilot, Study, compare

from .data import generate
from .decision import decide
from .design import CELLS, REPEATS, SEED
from .figures import make_figures
from .methods import METHODS, prepare
from .protocol import DEPARTURES, PROTOCOL
from .tables import make_tables

study = Study(
    "mod11",
    cells=CELLS,
    repeats=REPEATS,
    seed=SEED,
    run=compare(generate, METHODS),
    decide=decide,
    prepare=prepare,
    pilot=Pilot(repeats=10),
    protocol=PROTOCOL,
    departures=DEPARTURES,
    reference="re",
    tables=make_tables,
    figures=make_figures,
)
