"""The engine for networks with curves, and for mixtures of networks and forests."""

from surefoot.engine.mixed.coordinate_attack import attack, confirm
from surefoot.engine.mixed.stages import decide
from surefoot.engine.networks import warm_up

__all__ = ["attack", "confirm", "decide", "warm_up"]
