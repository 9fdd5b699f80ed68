"""Tiny models with people in them, and brute force over all that those people can do."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from surefoot import Model
from surefoot.features.actions import cost, unreachable
from surefoot.features.file import FeatureSet
from surefoot.graph.query import Region
from tests.networks import random_weights, save_onnx
from tests.oracles import least_margin, other_class_wins

BACK_ENDS = {
    "engine": {},
    "highs": {"engine": "milp"},
    "gurobi": {"engine": "milp", "solver": "gurobi"},
    "pulp": {"engine": "milp", "solver": "pulp"},
}

RULES = [
    {"require": "a <= b + 1"},
    {"require": "change(a) >= change(b)"},
    {"require": "a + b != 6"},
    {"require": "2 * change(a) == -change(b)"},
    {"require": "a < 5 and b > 0.5"},
    {"when": "job == 'clerk'", "require": "a >= 3"},
    {"when": "job != 'nurse' and b > 1", "require": "change(a) <= 0"},
    {"when": "change(a) != 0", "require": "change(job) == 0"},
    {"when": "a == 2", "require": "job != 'cook'"},
    {"when": "change(school) > 0", "require": "change(b) >= 0.5"},
]


def build(folder, weights, features, rules=(), name="model", head=None, **model):
    """A model whose favourable class is the last."""
    classes = ["no", "maybe", "yes"] if len(weights[-1][1]) == 3 else ["no", "yes"]
    table = {"model": {"classes": classes, "favourable": "yes", **model}, "feature": features, "rule": list(rules)}
    return Model.load(save_onnx(folder / f"{name}.onnx", weights, head), FeatureSet.from_mapping(table))


def linear(row, bias):
    """The weights of a network that says yes where row · x + bias > 0."""
    return [(np.array([np.zeros(len(row)), row]), np.array([0.0, bias]))]


def numbers(names, **keys):
    return [{"name": name, "range": [0, 10], **keys} for name in names]


@dataclass(frozen=True, eq=False)
class World:
    model: Model
    person: dict
    noise: str = "all"

    def reachable(self):
        """(cost, point) for every allowed move, cheapest first."""
        features = self.model.features
        options = [_values(feature, self.person[feature.name]) for feature in features.features]
        points = (dict(zip(features.names, values, strict=True)) for values in product(*options))
        allowed = [point for point in points if not unreachable(features, self.person, point)]
        return sorted(((cost(features, self.person, point), point) for point in allowed), key=lambda pair: pair[0])

    def margin(self, point, delta):
        """The least margin in the noise box; or, if that is plainly negative, any negative one."""
        space, classes = self.model.classifier.space, len(self.model.classes)
        lower, upper = space.encode(point), space.encode(point)
        for feature in self.model.features.features:
            value, at = point[feature.name], space.slots[feature.name].start
            still = self.noise == "changed" and value == self.person[feature.name]
            if feature.is_number and value not in feature.codes and not still:
                least, most = feature.range or (-np.inf, np.inf)
                lower[at] = min(value, max(value - delta * feature.noise_scale, least))
                upper[at] = max(value, min(value + delta * feature.noise_scale, most))
        scores = space.network(np.array(list(product(*map(set, zip(lower, upper, strict=True))))))
        at_corners = (scores[:, -1:] - scores[:, :-1]).min()
        if at_corners < -1e-3:
            return at_corners
        return least_margin(space.network, Region(lower, upper), other_class_wins(classes, classes - 1))[0]

    def least_cost(self, delta, budget=np.inf, allowed=lambda point: True):
        """Infinite if there is no plan."""
        plans = (
            price
            for price, point in self.reachable()
            if price <= budget and allowed(point) and self.margin(point, delta) > 0
        )
        return next(plans, np.inf)

    def assert_is_plan(self, result):
        assert result.status == "found", result
        assert unreachable(self.model.features, self.person, result.point) == []
        assert result.cost == cost(self.model.features, self.person, result.point)
        assert self.margin(result.point, result.delta) > 0
        assert self.model.decide(result.point) == "yes"
        assert result.cost_lower_bound <= result.cost


def _values(feature, own):
    if not feature.is_number:
        return feature.values
    low, high = feature.range
    return sorted({own, *map(feature.typed, np.arange(low, high + 1e-9, feature.step or 1))})


@cache
def random_world(folder, seed, mixed=False):
    """Whole numbers under random limits; if `mixed`, also a step, a category, an ordinal and rules."""
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    def number(name, most, **keys):
        limits = pick({}, {}, {}, {"change": "up"}, {"change": "down"}, {"max_change": 2}, {"codes": [2]})
        extras = pick({}, {}, {"cost": 0.3}, {"noise": 0}, {"noise": 9})
        return {"name": name, "range": [0, most], "offset": most / 2, "scale": most / 3, **limits, **extras, **keys}

    person = {"a": pick(0, 1, 2, 3, 4, 5, 6, 2.5, 8), "b": pick(0, 1, 2, 3)}
    if mixed:
        features = [
            number("a", 6, type="integer"),
            number("b", 3, step=0.5),
            {
                "name": "job",
                "type": "category",
                "values": ["cook", "clerk", "nurse"],
                "encoding": "one_hot",
                "cost": 0.4,
            },
            {
                "name": "school",
                "type": "ordinal",
                "values": ["low", "mid", "high"],
                "encoding": "index",
                **pick({}, {"change": "up"}),
            },
        ]
        person |= {"job": pick("cook", "clerk", "nurse"), "school": pick("low", "mid", "high")}
    else:
        features = [number(name, most, type="integer") for name, most in zip("abc", (6, 7, 5), strict=True)]
        person["c"] = pick(0, 2, 5)
    rules = [RULES[at] for at in rng.choice(len(RULES), 2, replace=False)] if mixed else []
    cap = pick({}, {}, {"max_features_changed": 1}, {"max_features_changed": 2}) if mixed else {}
    weights = random_weights(seed, (6 if mixed else 3, *pick((5,), (4, 3)), pick(2, 2, 3)))
    model = build(folder, weights, features, rules, f"{seed}-{mixed}", **cap)
    lead = _leads(model, [person, *(point for _, point in World(model, person).reachable())])
    weights[-1][1][-1] -= lead[0] + pick(0.1, 0.3, 0.6) * (lead.max() - lead[0]) + 0.003
    return World(
        build(folder, weights, features, rules, f"{seed}-{mixed}", **cap), person, pick("all", "all", "changed")
    )


def _leads(model, points):
    space = model.classifier.space
    scores = space.network(np.array([space.encode(point) for point in points]))
    return scores[:, -1] - scores[:, :-1].max(axis=1)
