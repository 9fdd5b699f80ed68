"""The search for plans under networks with curves, and under mixtures of networks and forests."""

from surefoot.plans.mixed.search_stages import search
from surefoot.plans.networks import warm_up

__all__ = ["search", "warm_up"]
