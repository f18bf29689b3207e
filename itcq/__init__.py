"""A crash-safe job queue and reporter for pre-registered simulation studies."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from itcq.errors import Blocked as Blocked
    from itcq.machine import cache_folder as cache_folder
    from itcq.machine import conda_environment as conda_environment
    from itcq.machine import processor_model as processor_model
    from itcq.notebook import performance as performance
    from itcq.notebook import results as results
    from itcq.notebook import task_data as task_data
    from itcq.runtime.r.rfunction import RFunction as RFunction
    from itcq.study.cells import grid as grid
    from itcq.study.claims import Claim as Claim
    from itcq.study.compare import compare as compare
    from itcq.study.findings import Check as Check
    from itcq.study.findings import Figure as Figure
    from itcq.study.findings import Finding as Finding
    from itcq.study.findings import Table as Table
    from itcq.study.study import Pilot as Pilot
    from itcq.study.study import Protocol as Protocol
    from itcq.study.study import Study as Study
    from itcq.study.until import Until as Until
else:
    # Names load on first use, so that `itcq --help` and `itcq status` do not pay for NumPy.
    _MODULES = {
        "errors": ["Blocked"],
        "study.cells": ["grid"],
        "study.claims": ["Claim"],
        "study.compare": ["compare"],
        "study.findings": ["Check", "Figure", "Finding", "Table"],
        "machine": ["cache_folder", "conda_environment", "processor_model"],
        "notebook": ["performance", "results", "task_data"],
        "runtime.r.rfunction": ["RFunction"],
        "study.study": ["Pilot", "Protocol", "Study"],
        "study.until": ["Until"],
    }
    _HOMES = {name: module for module, names in _MODULES.items() for name in names}
    __all__ = sorted([*_HOMES, "plots", "stats"])

    def __getattr__(name: str) -> object:
        if name in ("stats", "plots"):
            return import_module(f"itcq.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'itcq' has no attribute {name!r}")
        return getattr(import_module(f"itcq.{_HOMES[name]}"), name)
