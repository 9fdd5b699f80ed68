"""The engine for wide networks of which only a few inputs can move, such as a picture under changing light."""

from surefoot.engine.networks.lowdim.splitting import Budget, applies, search, warm_up

__all__ = ["Budget", "applies", "search", "warm_up"]
