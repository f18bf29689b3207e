"""The environment in which tasks run."""

import os

_THREADS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def task_environment() -> dict[str, str]:
    """One thread for each library and a fixed order for sets, unless the user set otherwise."""
    # Libraries follow OMP_NUM_THREADS when their own variable is unset, so ours must not overrule it.
    threads = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or "1"
    # On more than one core, R's mclapply() draws numbers that cannot be reproduced.
    return dict.fromkeys(_THREADS, threads) | {"PYTHONHASHSEED": "0", "MC_CORES": "1"} | dict(os.environ)
