"""What a process of the pool can do before it is asked anything."""

from importlib import import_module

from penchant.operations.installation import Installation

SLOW_IMPORTS = (
    "penchant.operations.experiments.readouts",
    "penchant_models.experiments.readout",
    "penchant.operations.baskets",
    "penchant_models.baskets.browse",
    "penchant.tables.reader",
    "penchant.operations.audience_search",
    "penchant_models.audiences.search",
)
"""The modules that are needed for a readout, a search of rules, a file's columns and a search for an audience."""


def warm_up(_: Installation) -> None:
    for module in SLOW_IMPORTS:
        import_module(module)
    import_module("numba").njit(lambda: 0)()  # Numba sets itself up at the first call of any kernel
