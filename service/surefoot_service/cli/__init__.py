"""The `surefoot` command. Each command imports what is heavy only when it runs."""

import gc
import os


def main() -> None:
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")  # The matrices are small: --workers is how to use more cores.
    gc.set_threshold(50_000)  # Imports make many objects and little garbage.
    try:
        from surefoot_service.cli.app import app

        app(prog_name="surefoot")
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    finally:
        gc.freeze()  # Spares a last search through them all at exit.
