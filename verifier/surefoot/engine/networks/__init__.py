"""The engine for networks of affine maps and ReLUs."""

from surefoot.engine.attack import attack, confirm
from surefoot.engine.networks.decide import decide, warm_up

__all__ = ["attack", "confirm", "decide", "warm_up"]
