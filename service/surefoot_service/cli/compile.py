"""`surefoot compile`."""

import time
from importlib import import_module

KERNEL_MODULES = ("surefoot.engine.solve", "surefoot.explain.plans", "surefoot.explain.photometric.check")
"""Each has a `warm_up` that loads its kernels."""


def compile_kernels() -> None:
    """Compile the kernels now, and not on their first use."""
    from surefoot_service.cli.screen import Screen

    screen, started = Screen(), time.monotonic()
    with screen.progress("Compiling", len(KERNEL_MODULES)):
        for name in KERNEL_MODULES:
            import_module(name).warm_up()
            screen.advance()
    screen.say(f"The kernels are ready, after {time.monotonic() - started:.1f} s.")
