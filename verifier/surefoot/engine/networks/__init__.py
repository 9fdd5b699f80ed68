"""The engine for networks of affine maps and ReLUs."""

from surefoot.engine.networks.gradient_attack import attack, confirm
from surefoot.engine.networks.stages import decide, warm_up

__all__ = ["attack", "confirm", "decide", "warm_up"]
