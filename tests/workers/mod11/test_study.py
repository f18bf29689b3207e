"""The study as a worker runs it."""

import os
import subprocess
import sys

import numpy as np
import pytest

from itcq.workers.mod11 import study
from itcq.workers.mod11.design import BURN_IN, ITERATIONS

EVERY_FIT = {"method", "theta", "pred_lower", "pred_upper", "log_score", "estimate", "se", "truth"}
OWN = {"re": {"tau", "ipd_share"}, "t": set(), "dp": {"se_conditional", "clusters", "co_clustering"}}

WORKER = """
import sys
import numpy as np
from itcq.workers.mod11 import study
assert not {"numba", "pandas", "matplotlib", "scipy"} & set(sys.modules)

study.prepare()
from itcq.workers.mod11 import dirichlet, heavy_tailed, predictive
kernels = dirichlet._chain, heavy_tailed._chain, predictive._halley
prepared = [list(kernel.signatures) for kernel in kernels]
print([study.run(cell, np.random.default_rng(1)) for cell in study.cells])
assert prepared == [kernel.signatures for kernel in kernels], "a task compiled something"
assert not {"pandas", "matplotlib", "scipy.stats"} & set(sys.modules)
print(sum(len(kernel.stats.cache_hits) for kernel in kernels))
"""


def test_the_design_is_the_registered_one():
    design = study.design()
    assert (design.seed, len(design.cells), design.tasks) == (20261111, 12, 4800)
    assert (ITERATIONS, BURN_IN) == (3000, 1000)
    assert study.design(pilot=True).tasks == 120


@pytest.mark.parametrize("cell", study.cells, ids=str)
def test_a_task_gives_seven_fits_of_one_target(cell):
    rows = study.run(cell, np.random.default_rng(2))
    methods = ["re", "re_tempered", "t", "dp", "dp_tempered", "dp_low", "dp_high"]
    assert [row["method"] for row in rows] == methods
    assert len({row["theta"] for row in rows}) == 1
    for row in rows:
        assert set(row) == EVERY_FIT | OWN[row["method"].partition("_")[0]]
        assert np.isfinite([value for name, value in row.items() if name != "method"]).all()
        assert row["pred_lower"] < row["estimate"] < row["pred_upper"]
        assert row["truth"] == 0.3


def test_workers_give_the_same_bits_whether_they_compile_together_or_load_the_cache(tmp_path):
    def start():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.Popen(
            [sys.executable, "-c", WORKER], env=environment, stdout=subprocess.PIPE, text=True
        )

    def finish(process):
        output = process.communicate()[0]
        assert process.returncode == 0
        return output.splitlines()

    cold = [finish(process) for process in [start(), start()]]
    warm, loaded = finish(start())
    assert loaded == "3"
    assert min(loaded for _, loaded in cold) < "3"
    # Here the cells run in the opposite order, after whatever other tests have run.
    here = [study.run(cell, np.random.default_rng(1)) for cell in reversed(study.cells)]
    assert cold[0][0] == cold[1][0] == warm == repr(here[::-1])
