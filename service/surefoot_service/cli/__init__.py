"""The `surefoot` command. Each command imports what is heavy only when it runs."""

import os


def main() -> None:
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")  # The matrices are small: --workers is how to use more cores.
    try:
        from surefoot_service.cli.app import app

        app(prog_name="surefoot")
    except KeyboardInterrupt:
        raise SystemExit(130) from None
