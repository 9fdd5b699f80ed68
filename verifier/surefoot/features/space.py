"""The vector that queries range over, and its way into the model's own inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from surefoot.errors import InputError, suggestion
from surefoot.features import fields
from surefoot.features.feature import Feature, Point, folded, shown
from surefoot.features.file import FeatureSet
from surefoot.graph.file import MISSING, Column, ModelFile, whole_range
from surefoot.graph.forest import Forest, read_directly
from surefoot.graph.layers import MAX_FOLDED_SCALE, Affine, Floats, Network, Relu
from surefoot.graph.query import Region

SCALING_ROUNDINGS = 6
"""The most roundings that a term of (value − offset) / scale meets, in the caller's own code.

Storing the term, storing the scale, taking its reciprocal, one product, one sum, and the cast to the model's input
type. That includes value · (1 / scale) − offset / scale, which is how some scalers compute it. Each is counted in
float32, which covers float64 too.
"""

_SCALING_DUST = 2.0**-40
"""How far from a whole number, as a share of its size, dividing by a scale may leave a value that is meant as one."""

_Input = tuple[Feature, list[tuple[int, float]]]
"""One input of the file's network, before scaling: Σ weight · vector[dimension], over pairs (dimension, weight)."""


class Space:
    """A number is one dimension, in the user's units. A category or an ordinal has one for each value, one-hot.

    `network` takes such vectors. It is the file's own network, behind a layer for whatever encoding and scaling
    happen outside the graph.
    """

    def __init__(self, features: FeatureSet, model_file: ModelFile) -> None:
        self.features = features
        self.file = model_file
        self.slots: dict[str, slice] = {}
        self.size = 0
        for feature in features.features:
            self.slots[feature.name] = slice(self.size, self.size + (len(feature.values) or 1))
            self.size = self.slots[feature.name].stop
        with fields.within(f"{features.source} does not fit {model_file.name}", "features"):
            _check_classes(features, model_file)
            _check_order(features, model_file)
            inputs = list(self._inputs())
        entries = [(weight, row, dimension) for row, (_, taps) in enumerate(inputs) for dimension, weight in taps]
        weights, *places = zip(*entries, strict=True)
        self._encoder = sparse.csr_array((weights, places), shape=(len(inputs), self.size), dtype=np.float64)
        self._offset = np.array([feature.offset for feature, _ in inputs])
        self._scale = np.array([feature.scale for feature, _ in inputs])
        self._scaled = bool(np.any(self._offset != 0) or np.any(self._scale != 1))
        self._direct = len(inputs) == self.size and all(taps == [(at, 1)] for at, (_, taps) in enumerate(inputs))
        bits = np.array([column.bits for column in model_file.columns for _ in column.categories or [0]])
        self._integers = [(place, inputs[place][0], *whole_range(int(bits[place]))) for place in np.flatnonzero(bits)]
        self.integer_inputs = {feature.name for _, feature, *_ in self._integers}
        self._has_sentinel = not model_file.network.kinds <= {Relu}  # Trees and tables read such numbers as missing.
        self.network = model_file.network
        if self._scaled or not self._direct:
            self.network = self._behind_front(inputs)

    def encode(self, point: Point) -> Floats:
        vector = np.zeros(self.size)
        for feature, slot in zip(self.features.features, self.slots.values(), strict=True):
            if feature.is_number:
                vector[slot.start] = number = feature.number(value := point[feature.name])
                if self._has_sentinel and value is not None and (number - feature.offset) / feature.scale <= -1e30:
                    raise InputError(f"{feature.name} is {shown(value)}, beyond this model's limit.", feature.name)
            else:
                vector[slot.start + feature.levels[point[feature.name]]] = 1.0
        return vector

    def require_numbers(self, region: Region) -> None:
        """Raise if a range ends so near the code of a missing value that the layers would take it for one.

        Nor may an integer input go where float64 skips whole numbers, since a cut might lie between two that it has.
        """
        if self._has_sentinel:
            ends = self.inputs(np.array([region.lower, region.upper]))
            if ends.min() < -1e30 and np.any((np.abs(ends / MISSING - 1) < 2.0**-16) & (ends[0] != ends[1])):
                raise InputError(f"The noise reaches {MISSING:.3g}, which is beyond this model's limit.", "delta")
            for place, feature, *_ in self._integers:
                if np.abs(ends[:, place]).max() >= 2**53:
                    raise InputError(f"{feature.name} reaches 2^53, which is beyond this model's limit.", feature.name)

    def decode(self, vector: Floats, like: Point | None = None) -> Point:
        """The point at `vector`, which misses the values that `like` misses. Numbers are not rounded."""
        entries = vector.tolist()
        point: Point = {
            feature.name: feature.typed(entries[slot.start])
            if feature.is_number
            else feature.values[entries.index(max(entries[slot]), slot.start) - slot.start]
            for feature, slot in zip(self.features.features, self.slots.values(), strict=True)
        }
        return point | {name: None for name, value in (like or {}).items() if value is None}

    @np.errstate(over="ignore")
    def inputs(self, vectors: Floats) -> Floats:
        """What the file's network receives, for a vector in each row."""
        inputs = np.atleast_2d(vectors)
        if not self._direct:
            inputs = (self._encoder @ inputs.T).T
        return (inputs - self._offset) / self._scale if self._scaled else inputs

    def run(self, vectors: Floats) -> Floats:
        """The scores that onnxruntime gives on the file itself, a row for each vector."""
        return self.file.run(self.inputs(vectors))

    def runnable(self, vector: Floats) -> bool:
        """Whether the file's integer inputs can hold the vector. If not, `run` gives the scores of another point."""
        if not self._integers:
            return True
        inputs = self.inputs(vector)[0]
        return all(
            least <= inputs[place] < beyond
            and abs(inputs[place] - np.rint(inputs[place])) <= _SCALING_DUST * abs(inputs[place]) * (item.scale != 1)
            for place, item, least, beyond in self._integers
        )

    def runnable_part(self, region: Region) -> Region:
        """The region, narrowed to the vectors that are `runnable` in each feature that is not scaled."""
        if not self._integers:
            return region
        lower, upper = region.lower.copy(), region.upper.copy()
        whole = np.zeros(self.size, dtype=bool) if region.whole is None else region.whole.copy()
        for _, item, least, beyond in self._integers:
            if item.is_number and item.scale == 1 and item.offset % 1 == 0:
                at = self.slots[item.name].start
                lower[at], upper[at] = max(lower[at], item.offset + least), min(upper[at], item.offset + beyond - 1)
                whole[at] = True
        return replace(region, lower=lower, upper=upper, whole=whole)

    def _inputs(self) -> Iterator[_Input]:
        features, columns = self.features.features, self.file.columns
        needed = sum(feature.width for feature in features)
        if needed != len(columns):
            raise _wrong_count(features, needed, columns)
        remaining = iter(columns)
        for feature in features:
            start = self.slots[feature.name].start
            if feature.hot is not None:
                if any(next(remaining).categories for _ in feature.hot):
                    raise InputError(f"the graph encodes {feature.name} itself. Remove its encoding.")
                yield from ((feature, [(start + level, 1.0)]) for level in feature.hot)
            elif categories := next(remaining).categories:
                yield from _encoded_in_graph(feature, start, categories)
            else:
                yield (feature, list(enumerate(_numbers(feature), start)))

    def _behind_front(self, inputs: list[_Input]) -> Network:
        """A forest reads past the front wherever that does not scale, so that its cuts stay exact."""
        front, network = self._front(), self.file.network
        if Forest not in network.kinds:
            return Network(self.size, front).then(network)
        unit, codes = self.size + np.arange(len(inputs)), {}
        for place, (feature, taps) in enumerate(inputs):
            unscaled, numbers = (feature.offset, feature.scale) == (0, 1), [float(weight) for _, weight in taps]
            if unscaled and numbers == [1]:
                unit[place] = taps[0][0]
            elif unscaled and taps:
                codes[self.size + place] = np.array([dimension for dimension, _ in taps]), np.array(numbers)
        both = Network(self.size, ()).beside(Network(self.size, front)).layers
        layers = list(Network(self.size, (*both, front[-1])).then(network).layers)
        for at, layer in enumerate(layers):
            if isinstance(layer, Forest) and layer.source == len(both) + 1:
                layers[at] = replace(layer, source=len(both), unit=unit[layer.unit]).on_categories(codes)
        return read_directly(Network(self.size, tuple(layers)))

    def _front(self) -> tuple[Affine, ...]:
        zeros = np.zeros(len(self._scale))
        if not self._scaled:
            return (Affine(((0, self._encoder),), zeros, zeros, roundings=0),)
        divide = sparse.diags_array(1 / self._scale, format="csr")
        if np.all(np.abs(np.log2(np.abs(self._scale))) <= np.log2(MAX_FOLDED_SCALE)):
            bias = -self._offset / self._scale
            return (Affine(((0, divide @ self._encoder),), bias, np.abs(bias), SCALING_ROUNDINGS),)
        return (  # The cover allows only moderate factors to be folded into a layer.
            Affine(((0, self._encoder),), -self._offset, np.abs(self._offset), SCALING_ROUNDINGS),
            Affine(((1, divide),), zeros, zeros, SCALING_ROUNDINGS),
        )


def _numbers(feature: Feature) -> list[float]:
    """The weight of each of the feature's dimensions, when it is a single numeric input."""
    if feature.is_number:
        return [1.0]
    if feature.encoding == "index":
        return [float(level) for level in range(len(feature.values))]
    if all(isinstance(value, int) for value in feature.values):
        return [float(value) for value in feature.values]
    raise InputError(f'the model takes a number for {feature.name}. Give it encoding = "index" or "one_hot".')


def _encoded_in_graph(feature: Feature, start: int, categories: tuple[str | int, ...]) -> Iterator[_Input]:
    known = [str(category) for category in categories]
    if feature.is_number:
        keys = f'type = "category", values = {shown(known)}'
        raise InputError(f"the graph takes {feature.name} as a category. Set {keys}.")
    if (feature.offset, feature.scale) != (0, 1):
        raise InputError(f"the graph encodes {feature.name} itself. Remove its offset and scale.")
    given = range(len(feature.values)) if feature.encoding == "index" else feature.values
    dimensions = {str(value): dimension for dimension, value in enumerate(given, start)}
    if unknown := sorted(dimensions.keys() - set(known)):
        if feature.encoding:
            raise InputError(f"the graph encodes {feature.name} itself. Remove its encoding.")
        hint = suggestion(unknown[0], known) or f" It knows {shown(known)}."
        raise InputError(f"the graph knows no value {shown(unknown[0])} of {feature.name}.{hint}")
    return ((feature, [(dimensions[word], 1)] if word in dimensions else []) for word in known)


def _wrong_count(features: tuple[Feature, ...], needed: int, columns: tuple[Column, ...]) -> InputError:
    described = f"{len(features)} features" + (f", which make {needed} inputs" if needed != len(features) else "")
    advice = "List one [[feature]] for each input, in the model's order."
    if any(column.categories for column in columns):
        if any(feature.hot for feature in features):
            advice = "Remove the encoding of the categories that the graph encodes itself."
    elif needed < len(columns) and any(feature.values and not feature.encoding for feature in features):
        advice += ' A category with an input for each value needs encoding = "one_hot" (or "one_hot_drop_first").'
    return InputError(f"it describes {described}, but the model takes {len(columns)}. {advice}")


def _check_order(features: FeatureSet, model_file: ModelFile) -> None:
    theirs = [column.name or "" for column in model_file.columns]
    ours = ["" if one.hot else one.name for one in features.features for _ in range(one.width)]
    if len(ours) == len(theirs) and (place := _misplaced(ours, theirs)) is not None:
        number, expected = features.names.index(ours[place]) + 1, theirs[place] or "another"
        raise InputError(
            f"feature {number} is {ours[place]}, but the model's input {place + 1} is {expected}. Reorder them."
        )


def _check_classes(features: FeatureSet, model_file: ModelFile) -> None:
    if features.target_range and (model_file.network.outputs != 1 or model_file.classes):
        raise InputError("a target_range needs a model with one output, an amount. This one gives classes.")
    if features.classes is None:
        return
    if len(features.classes) != (count := max(model_file.network.outputs, 2)):
        raise InputError(f"it names {len(features.classes)} classes, but the model has {count}.")
    theirs = model_file.classes or ()
    if _misplaced(features.classes, theirs) is not None:
        raise InputError(f"classes must be in the model's order, which is {shown(list(theirs))}.")


def _misplaced(ours: Sequence[str], theirs: Sequence[str]) -> int | None:
    """The first place where we have a name that the graph gives to another place. Names of our own are free."""
    exact = set(theirs) - {""}
    alike = set(map(folded, exact))
    for place, (name, other) in enumerate(zip(ours, theirs, strict=False) if exact else ()):
        if name != other and (name in exact or (folded(name) in alike and folded(name) != folded(other))):
            return place
    return None
