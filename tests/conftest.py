import math
import os
from collections import defaultdict
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of networks with known answers and real files. Tests that need it skip without it."""
    folder = os.environ.get("SUREFOOT_SHARED")
    if not folder:
        pytest.skip("SUREFOOT_SHARED is not set")
    return Path(folder).resolve()


def pytest_collection_modifyitems(items):
    """With SUREFOOT_FEW_SEEDS set, each seeded test keeps the first third of its seeds, and at least two."""
    if not os.environ.get("SUREFOOT_FEW_SEEDS"):
        return
    seed_of = {item: item.callspec.params.get("seed") for item in items if hasattr(item, "callspec")}
    seed_of = {item: seed for item, seed in seed_of.items() if isinstance(seed, int)}
    seeds = defaultdict(set)
    for item, seed in seed_of.items():
        seeds[item.function].add(seed)
    kept = {test: sorted(own)[: max(2, math.ceil(len(own) / 3))] for test, own in seeds.items()}
    items[:] = [item for item in items if item not in seed_of or seed_of[item] in kept[item.function]]
