"""What each way in loads. `lint-imports` checks the source; this checks a running process."""

import subprocess
import sys

from tests.service.cli.running import SAFE, Desk

HEAVY = {"fastapi", "torch", "sqlalchemy", "sklearn", "matplotlib", "pandas", "PIL", "dask"}
SOLVERS = {"highspy", "pulp", "gurobipy", "scipy.optimize"}
ENGINE = {"surefoot.engine", "numba", "llvmlite"}


def loaded_by(code):
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules))\n{code}"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1].split())


def command(arguments):
    return f"from surefoot_service.cli.app import app; app({arguments!r})"


def test_the_package_is_light():
    assert not loaded_by("import surefoot") & (HEAVY | SOLVERS | ENGINE | {"numpy"})
    assert not loaded_by("from surefoot import Model") & (HEAVY | SOLVERS)


def test_help_loads_no_numerics():
    assert not loaded_by(command(["--help"])) & (HEAVY | {"numpy"})


def test_check_needs_no_solver_and_verify_no_engine(tmp_path):
    desk = Desk(tmp_path)
    arguments = desk.arguments("check", desk.table(f"a,{SAFE}"), "--delta", 0.02, "--certificates", tmp_path / "out")
    checking = loaded_by(command(arguments))
    assert checking >= ENGINE
    assert not checking & (HEAVY | SOLVERS)
    assert not loaded_by(command(desk.arguments("verify", tmp_path / "out"))) & (HEAVY | SOLVERS | ENGINE)
