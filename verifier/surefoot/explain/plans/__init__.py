"""Plans: cheap moves that a person can make, proved to reach the target under noise."""

from surefoot.explain.plans.jobs import frontier, generate
from surefoot.explain.plans.warm import warm_up

__all__ = ["frontier", "generate", "warm_up"]
