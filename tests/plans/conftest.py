import pytest

from surefoot.plans.networks.complete_search import Bounding
from tests.plans.worlds import BACK_ENDS


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("plans")


@pytest.fixture(params=BACK_ENDS)
def back_end(request, monkeypatch):
    """The options that choose the engine, or one of the MILP solvers, whose word then stands unchecked."""
    monkeypatch.setattr(Bounding, "_second_opinion", lambda _: None)
    if request.param == "gurobi":
        pytest.importorskip("gurobipy")
    return BACK_ENDS[request.param]
