"""Loading the compiled kernels ahead of any clock. The first time after installing, that compiles them."""

from importlib import import_module

TABULAR = ("surefoot.engine.networks", "surefoot.plans.networks")
ALL = (
    *TABULAR,
    "surefoot.engine.trees.search",
    "surefoot.plans.trees",
    "surefoot.plans.evidence",
    "surefoot.explain.photometric.check",
)
"""Each has a `warm_up`."""


def warm_up(modules: tuple[str, ...] = TABULAR) -> None:
    for name in modules:
        import_module(name).warm_up()
