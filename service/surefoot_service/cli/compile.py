"""`surefoot compile`."""

import time


def compile_kernels() -> None:
    """Compile the kernels now, and not on their first use."""
    from surefoot.jobs import kernels
    from surefoot_service.cli.screen import Screen

    screen, started = Screen(), time.monotonic()
    with screen.progress("Compiling", len(kernels.ALL)):
        for name in kernels.ALL:
            kernels.warm_up((name,))
            screen.advance()
    screen.say(f"The kernels are ready, after {time.monotonic() - started:.1f} s.")
