"""True certificates are edited, and none that brute force shows false may verify."""

import copy
import hashlib
import json
import random

import numpy as np
import pytest

from surefoot import verify
from surefoot.proof.verify import Verifier
from tests.classifiers import make_model, random_case, scores_of, true_radius
from tests.networks import save_onnx
from tests.packed import edits, without_each_leaf


def places(node, path=()):
    """The path to every value in a JSON document."""
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield (*path, key), child
        yield from places(child, (*path, key))


def edited(document, path, value):
    """A copy with the value at `path` replaced, or removed if it is `...`."""
    parent = changed = copy.deepcopy(document)
    for key in path[:-1]:
        parent = parent[key]
    if value is ...:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return changed


def proof_edits(certificate, rng):
    """Copies with a step dropped, a leaf dropped, or a number's sign turned."""

    def edit(steps):
        numbered = [index for index, step in enumerate(steps) if step.pairs]
        for index in rng.sample(numbered, min(len(numbered), 12)):
            (column, number), *others = steps[index].pairs
            yield [*steps[:index], steps[index]._replace(pairs=[(column, -number), *others]), *steps[index + 1 :]]
        for index in rng.sample(range(len(steps)), min(len(steps), 8)):
            yield steps[:index] + steps[index + 1 :]
            yield steps[:index] + steps[index + 2 :]
            yield [*steps[:index], steps[-1]]
        yield from without_each_leaf(steps)

    yield from (certificate | {"proofs": [proof]} for proof in edits(certificate["proofs"][0], edit))
    steps = certificate["proofs"][0]["steps"]
    for path, value in places(steps, ("proofs", 0, "steps")):
        if isinstance(value, float):
            yield edited(certificate, path, -value)
    for index in range(len(steps)):
        yield edited(certificate, ("proofs", 0, "steps", index), ...)
        yield edited(certificate, ("proofs", 0, "steps"), [*steps[:index], ["close"]])


def flips(path, point, delta, target):
    """Whether onnxruntime misses the target anywhere on a grid over the noise box."""
    grid = np.array(np.meshgrid(*[np.linspace(-2, 2, 41)] * 2)).reshape(2, -1).T
    return (scores_of(path, np.clip(point + delta * grid, -1, 1)).argmax(axis=1) != target).any()


@pytest.fixture(scope="module", params=range(6))
def case(request, tmp_path_factory):
    """A certificate at 99% of the true radius, where there is little slack left to hide an edit in."""
    pairs, point = random_case(200 + request.param, (2, 6, 4, 2))
    model = make_model(path := tmp_path_factory.mktemp("case") / "m.onnx", pairs)
    target = int(scores_of(path, point).argmax())
    radius = true_radius(pairs, point, target)
    certificate = model.check(point, 0.99 * radius, certificate=True).certificate
    assert verify(path, certificate)
    return path, pairs, point, target, radius, certificate


def test_no_edit_of_the_proof_rescues_a_delta_beyond_the_radius(case):
    path, *_, radius, certificate = case
    verifier = Verifier(path)
    for factor in (1.0001, 1.02, 3):
        false = edited(certificate, ("claim", "delta"), radius * factor)
        assert verifier.check(false).status == "rejected"
        assert not any(map(verifier.check, proof_edits(false, random.Random(0))))


def test_a_proof_without_one_of_its_leaves_is_rejected(case):
    path, *_, certificate = case
    [proof] = certificate["proofs"]
    for index in [index for index, step in enumerate(proof["steps"]) if step[0] in ("close", "packed")]:
        assert verify(path, edited(certificate, ("proofs", 0, "steps", index), ...)).status == "rejected"

    def without_a_close(steps):
        return [steps[:index] + steps[index + 1 :] for index, step in enumerate(steps) if step.kind == "close"]

    for one in edits(proof, without_a_close):
        assert verify(path, certificate | {"proofs": [one]}).status == "unreadable"


def test_another_class_is_rejected(case):
    path, _, _, target, _, certificate = case
    assert verify(path, edited(certificate, ("claim", "target"), ["yes", "no"][target])).status == "rejected"


def test_a_moved_point_verifies_only_if_it_is_robust(case):
    path, _, point, target, radius, certificate = case
    moves = 0.1 * radius * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    false = [moved for moved in point + moves if flips(path, moved, 0.99 * radius, target)]
    assert false
    for x0, x1 in false:
        assert verify(path, edited(certificate, ("claim", "point"), {"x0": x0, "x1": x1})).status == "rejected"


def test_a_changed_weight_with_the_hash_patched_verifies_only_if_the_claim_still_holds(case, tmp_path):
    _, pairs, point, target, radius, certificate = case
    rng, false = np.random.default_rng(0), 0
    for _ in range(25):
        changed = copy.deepcopy(pairs)
        weights = changed[rng.integers(len(pairs))][0]
        weights.flat[rng.integers(weights.size)] += rng.choice([-0.3, -0.03, 0.03, 0.3])
        path = save_onnx(tmp_path / "changed.onnx", changed)
        assert "another model" in verify(path, certificate).reason
        if flips(path, point, 0.99 * radius, target):
            false += 1
            patched = edited(certificate, ("model", "sha256"), hashlib.sha256(path.read_bytes()).hexdigest())
            assert verify(path, patched).status == "rejected"
    assert false


JUNK = [
    *(..., None, True, 0, -1, 2, 10**30, 10**400, 0.5, -0.0, 1e308, -1e308, 5e-324, float("nan"), float("inf")),
    *("", "x0", "yes", "changed", "\ud800\x00", "A" * 5000, [], [[]], [0, 0], [1, -1], ["a", "b"], {}, {"x0": {}}),
]


@pytest.mark.parametrize("name", ["check", "refutation", "radius", "plan", "none_exists", "semifactual"])
def test_fuzzed_certificates_never_crash_the_verifier(format1, name):
    rng, verifier = random.Random(name), Verifier(format1 / "model.onnx", also=[format1 / "retrained.onnx"])
    text = (format1 / "certificates" / f"{name}.json").read_bytes()
    certificate = json.loads(text)
    paths = [path for path, _ in places(certificate)]
    stated = [path for path in paths if path[0] != "proofs"]
    documents = [edited(certificate, rng.choice(pool), rng.choice(JUNK)) for pool in [stated, stated, paths] * 150]
    for _ in range(150):
        at = rng.randrange(len(text))
        documents.append(
            text[:at] + rng.choice([b"", b"-", b"9", b"e9", b"]", b"\xff"]) + text[at + rng.randrange(3) :]
        )
    findings = [verifier.check(document) for document in documents]
    for finding in findings:
        assert str(finding).encode() and (finding.statement if finding else finding.reason)
    assert {finding.status for finding in findings} == {"verified", "rejected", "unreadable"}
