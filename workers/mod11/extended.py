"""itcq's own follow-up to MOD-11: is there any cell where the mixture earns its place?

A study's registered code is what it imports from its own folder. This file is therefore beside the samplers,
and not in `follow_up` with the rest of the study.
"""

from itcq import Pilot, Study, compare

from .follow_up.claims import CLAIMS
from .follow_up.design import CELLS, REPEATS, SEED
from .follow_up.figures import make_figures
from .follow_up.methods import METHODS, generate
from .follow_up.protocol import PROTOCOL
from .follow_up.tables import make_tables
from .methods import prepare

study = Study(
    "mod11-extended",
    cells=CELLS,
    repeats=REPEATS,
    seed=SEED,
    run=compare(generate, METHODS),
    claims=CLAIMS,
    prepare=prepare,
    pilot=Pilot(repeats=40),  # A check with `given` needs 30 reps.
    protocol=PROTOCOL,
    reference="re",
    tables=make_tables,
    figures=make_figures,
)
