import pytest

from surefoot.features.file import parse_features

LOAN = """
feature = [
    {name = "income", range = [0, 200000], step = 50, change = "up", max_change = 5000},
    {name = "debt ratio", range = [-5, 5], max_change = 0.2},
    {name = "accounts", type = "integer", range = [0, 5000], codes = [-9, 99], cost = 0.5, noise = 2},
    {name = "city", type = "category", values = ["Köln", "São Paulo", "New York"], encoding = "one_hot"},
    {name = "school-years", type = "ordinal", values = ["few", "some", "many"], change = "up", encoding = "index"},
]
[model]
classes = ["no", "yes"]
favourable = "yes"
"""


@pytest.fixture
def loan_with():
    """The loan features, with more TOML appended to their [model] table."""
    return lambda text="", **options: parse_features(LOAN + text, "loan.toml", **options)


@pytest.fixture
def loan(loan_with):
    return loan_with()


@pytest.fixture
def person():
    return {"income": 52000.0, "debt ratio": 0.1, "accounts": 3, "city": "Köln", "school-years": "some"}
