"""The search for plans under networks of affine maps and ReLUs."""

from surefoot.plans.networks.search_stages import search
from surefoot.plans.networks.warm import warm_up

__all__ = ["search", "warm_up"]
