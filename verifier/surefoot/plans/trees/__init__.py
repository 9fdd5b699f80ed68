"""The search for plans under tree ensembles."""

from surefoot.plans.trees.search_stages import search, warm_up

__all__ = ["search", "warm_up"]
