"""Policy trees: the time to prove the maze's leaves as a multiple of the time to fit its trees, on one core, warm.

python -m benchmarks.policy            the maze
python -m benchmarks.policy --heloc    also a credit model against its retrained twin, with each proved leaf probed

"All" adds running the model on the sampled states and, with certificates, the checker's pass over each of them.
"""

import argparse
from statistics import median

import numpy as np

from benchmarks.common import Target, hardware, heloc_folder, peak_megabytes, shared_folder, use_one_core
from surefoot import Model
from surefoot.claims.contrast import SAME, decide_all
from surefoot.explain.policy.tree import Leaf
from surefoot_models.maze import CONTRAST

REPEATS = 9
PROBES = 20_000


def measure_maze() -> list[Target]:
    model = Model.load("maze")
    model.explain_policy(CONTRAST)
    targets = []
    for certificate in (False, True):
        results = [model.explain_policy(CONTRAST, certificate=certificate) for _ in range(REPEATS)]
        fit = median(sum(tree.fit_seconds for tree in result.trees.values()) for result in results)
        prove = median(sum(tree.prove_seconds for tree in result.trees.values()) for result in results)
        name, whole = "with certificates" if certificate else "verdicts only", median(one.seconds for one in results)
        print(f"maze, {name}: fitting {fit * 1e3:.1f} ms, proving {prove * 1e3:.1f} ms, all {whole * 1e3:.0f} ms")
        targets.append(Target(f"proving / fitting, {name}", prove / fit, 10, at_most=True))
    for kind, tree in results[0].trees.items():
        print(f"  {kind}: {tree.summary()}")
    exact = sum(tree.exact for tree in results[0].trees.values())
    return [*targets, Target("exact trees", exact, 2), Target("peak MB", peak_megabytes(), 1000, at_most=True)]


def measure_heloc() -> list[Target]:
    folder = heloc_folder()
    model, other = (
        Model.load(folder / f"{name}.onnx", folder / "features.toml") for name in ("medium", "medium_retrained")
    )
    broken = 0
    for name, data in (("sampled states", None), ("FICO's rows", shared_folder() / "data" / "heloc" / "heloc.csv")):
        result = model.explain_policy(other, data=data, certificate=False)
        print(f"medium against medium_retrained, on {name}: {result.seconds:.0f} s")
        for kind, tree in result.trees.items():
            print(f"  {kind}: {tree.summary()}")
            broken += sum(_is_broken(model, other, leaf) for leaf in tree.leaves if leaf.verdict == "proved")
    return [Target("proved leaves that hold a counterexample", broken, 0, at_most=True)]


def _is_broken(model: Model, other: Model, leaf: Leaf) -> bool:
    """Whether onnxruntime contradicts the leaf at one of many random corners."""
    rng, classifier, box, values = np.random.default_rng(0), model.classifier, leaf.box, leaf.values
    columns = [rng.choice(np.array([*box.get(name, ()), *values[name]]), PROBES) for name in classifier.features.names]
    corners = np.array(columns, dtype=np.float64).T
    wanted = decide_all(other.classifier, corners) if leaf.label == SAME else classifier.class_index(leaf.label)
    return bool(np.any(decide_all(classifier, corners) != wanted))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--heloc", action="store_true")
    with_heloc = parser.parse_args().heloc
    use_one_core()
    print(f"{hardware()}; one core")
    print(*measure_maze(), sep="\n", flush=True)
    if with_heloc:
        print(*measure_heloc(), sep="\n")


if __name__ == "__main__":
    main()
