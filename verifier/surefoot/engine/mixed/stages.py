"""Which search decides a query."""

import numpy as np

from surefoot.engine.mixed.search import Search
from surefoot.engine.mixed.transforms import behind_transforms
from surefoot.engine.settings import OVERFLOW, Settings
from surefoot.graph.layers import Floats
from surefoot.graph.query import Outcome, Query, Unknown

UNDEFINED = f"{OVERFLOW}, or leave the domain of a logarithm or a power"


@np.errstate(all="ignore")
def decide(query: Query, settings: Settings, point: Floats) -> Outcome:
    try:
        if settings.engine == "milp":
            from surefoot.engine.mixed.milp import solve_milp

            return solve_milp(query, settings)
        return behind_transforms(query, settings) or Search(query, settings).run()
    except OverflowError:
        return Unknown(UNDEFINED)
