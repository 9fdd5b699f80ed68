"""What each way in loads. `lint-imports` checks the source; this checks a running process."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

from surefoot.graph.onnx.operators import ON_DEMAND
from tests.service.cli.running import SAFE, Desk

HEAVY = {"fastapi", "torch", "sqlalchemy", "sklearn", "matplotlib", "pandas", "PIL", "dask"}
SOLVERS = {"highspy", "pulp", "gurobipy", "scipy.optimize"}
ENGINE = {"surefoot.engine", "numba", "llvmlite"}

TRUSTED = {"graph", "features", "claims", "proof", "verifying", "choices", "errors"}
MOST_TRUSTED_LINES = 10_500
"""For a ReLU network's plan. docs/architecture.md gives the figure."""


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


def test_verifying_a_networks_plan_loads_only_what_it_rests_on():
    folder = Path(__file__).parent / "proof/format1"
    files = [str(folder / name) for name in ("model.onnx", "certificates/plan.json")]
    loaded = loaded_by(f"import surefoot; assert surefoot.verify(*{files!r})")
    own = {name.removeprefix("surefoot.") for name in loaded if name.startswith("surefoot.")}
    assert {name.partition(".")[0] for name in own} == TRUSTED and not loaded & {"jinja2", "chardet"}
    unneeded = {
        *(f"graph.onnx.{name}" for name in ("operators.trees", "operators.pooling", "cuts", "piecewise.layers")),
        *("graph.drift", "graph.onnx.weights", "graph.onnx.folded_tables", "features.text", "features.contradictions"),
        *("claims.moves", "proof.moves", "proof.batches", "claims.robustness", "claims.leaf", "claims.photometric"),
    }
    assert not own & unneeded
    sources = (Path(import_module(f"surefoot.{name}").__file__).read_bytes() for name in own)
    assert sum(source.count(b"\n") for source in sources) < MOST_TRUSTED_LINES


def test_the_families_that_load_on_demand_have_all_their_operators_listed():
    for family, names in ON_DEMAND.items():
        assert set(names.split()) == import_module(f"surefoot.graph.onnx.operators.{family}").READERS.keys()
