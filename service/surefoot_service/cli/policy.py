"""surefoot policy"""

from __future__ import annotations

import json as json_text
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from surefoot.errors import InputError
from surefoot_service.cli import common
from surefoot_service.cli.common import STATUSES, Status
from surefoot_service.cli.screen import Screen

if TYPE_CHECKING:
    from surefoot.explain.policy.results import PolicyResult
    from surefoot.explain.policy.tree import Tree
    from surefoot_models.study.analysis import Analysis, Finding
    from surefoot_models.study.materials import Materials

app = typer.Typer(
    no_args_is_help=True, help="Explain a whole policy with decision trees, and study how people read them."
)

MAX_LEAVES_SHOWN = 64

JsonOption = Annotated[bool, Option("--json", help="Print one JSON object.")]
SeedOption = Annotated[int, Option(metavar="N", min=0, help="The same seed gives the same policies.")]
_Contrast = Annotated[str | None, Option(metavar="OTHER", help="Another model, or a rule file. The maze has its own.")]
_Data = Annotated[str | None, Option(metavar="POINTS", help="Fit to these rows, not to states drawn from the ranges.")]
_Full = Annotated[bool, Option("--full", help=f"Print a tree even if it has over {MAX_LEAVES_SHOWN} leaves.")]
_Certificates = Annotated[Path | None, Option(metavar="DIR", help="Write DIR/complete-leaf1.json and so on.")]
_Policies = Annotated[Path | None, Argument(metavar="[POLICIES]", help="From `policy sample`; else sampled now.")]


@app.command()
@common.spread
def explain(
    model: common.ModelArgument,
    shared: common.Solving,
    features: common.FeaturesOption = None,
    encoding: common.EncodingOption = None,
    contrast: _Contrast = None,
    data: _Data = None,
    max_leaves: Annotated[int | None, Option(metavar="N", help="Trade fidelity for a smaller tree.")] = None,
    svg: Annotated[Path | None, Option(metavar="DIR", help="Draw DIR/complete.svg and DIR/contrastive.svg.")] = None,
    full: _Full = False,
    certificates: _Certificates = None,
) -> None:
    """Fit a complete and a contrastive tree to a model, and prove their leaves."""
    from surefoot.explain.policy.explain import ITSELF
    from surefoot.jobs.policies import ExplainPolicy
    from surefoot_models.maze import CONTRAST
    from surefoot_service.cli.certificates import CertificateFolder

    options = shared.options(shared.as_json or certificates, threads=shared.workers)
    classifier, screen = common.load_model(model, features), Screen()
    folder = None if certificates is None else CertificateFolder(certificates)
    if svg:
        svg.mkdir(parents=True, exist_ok=True)
    against = CONTRAST if contrast is None and model == "maze" else contrast
    job = ExplainPolicy(
        contrast=against, data=data, encoding=encoding, max_leaves=max_leaves, on_round=screen.advance, options=options
    )
    with screen.progress("Rounds of fitting and proving", None):
        result = job.answer(classifier)
    if shared.as_json:
        screen.say_json(result.to_dict())
    else:
        _report_trees(screen, result, full)
    for warning in result.warnings:
        screen.note(f"Warning: {warning}", "yellow")
    two_models = contrast and Path(contrast).suffix != ".toml" and ITSELF not in result.warnings
    if two_models and not _boxes_fit(result.trees.get("contrastive")):
        screen.note("Boxes do not fit where these models differ. `surefoot compare` counts it among your own people.")
    for kind, tree in result.trees.items():
        if svg:
            (svg / f"{kind}.svg").write_text(tree.to_svg(), encoding="utf-8")
            screen.note(f"Wrote {svg / kind}.svg.")
        for number, leaf in enumerate(tree.leaves, 1):
            if folder and leaf.certificate:
                folder.write(f"{kind}-leaf{number}", leaf.certificate)
            elif folder and leaf.evidence == "solver":
                folder.missing += 1
    if folder:
        screen.note(folder.summary())
    common.finish(STATUSES[leaf.verdict] for tree in result.trees.values() for leaf in tree.leaves)


@app.command()
def sample(
    seed: SeedOption = 0,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also write them as JSON, for `policy study`.")] = None,
    json: JsonOption = False,
) -> None:
    """Find the study's eight maze policies, each with its two trees and its question."""

    screen = Screen()
    materials = _materials(screen, None, seed)
    if out:
        _write(screen, out, json_text.dumps(materials.to_dict(), indent=1) + "\n")
    if json:
        screen.say_json(materials.to_dict())
    else:
        _report_materials(screen, materials)


@app.command()
def study(
    policies: _Policies = None,
    seed: SeedOption = 0,
    out: Annotated[Path, Option(metavar="FILE", help="The page to write.")] = Path("study.html"),
) -> None:
    """Write the experiment as one self-contained page, which saves each participant's responses as CSV."""
    from surefoot_models.study.page import study_page

    screen = Screen()
    _write(screen, out, study_page(_materials(screen, policies, seed)))


@app.command()
def analyse(
    responses: Annotated[list[Path], Argument(metavar="RESPONSES...", help="The saved files, or folders of them.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the plots go.")] = Path("plots"),
    json: JsonOption = False,
) -> None:
    """Run the study's sixteen tests on participants' responses, and plot them."""
    from surefoot_models.study import analysis, plots
    from surefoot_models.study.responses import read_responses

    screen = Screen()
    participants, problems = read_responses(responses)
    for problem in problems:
        screen.note(f"Left out {problem}", "red")
    if not participants:
        raise InputError("No file holds a participant's whole responses.", "responses")
    findings = analysis.analyse(participants)
    if json:
        screen.say_json(findings.to_dict() | {"problems": problems})
    else:
        _report_analysis(screen, findings)
    screen.note(f"Wrote {len(plots.write_plots(findings, out))} plots to {out}.")
    common.finish([Status.BAD_INPUT] if problems else [])


def _materials(screen: Screen, path: Path | None, seed: int) -> Materials:
    from surefoot_models.maze import MAP
    from surefoot_models.maze.grid import Maze
    from surefoot_models.study.design import CONDITIONS, ENDINGS
    from surefoot_models.study.materials import Materials

    if path:
        return Materials.read(Maze.read(MAP), path)
    with screen.progress("Searching for policies", len(CONDITIONS) * len(ENDINGS)):
        return Materials.sample(Maze.read(MAP), seed, screen.advance)


def _boxes_fit(tree: Tree | None) -> bool:
    """Whether the tree can be read, and most of its leaves are proved."""
    leaves = tree.leaves if tree else []
    return len(leaves) <= MAX_LEAVES_SHOWN and 2 * sum(leaf.verdict == "proved" for leaf in leaves) >= len(leaves)


def _write(screen: Screen, path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    screen.note(f"Wrote {path}.")


def _print_tree(screen: Screen, tree: Tree, verdicts: bool) -> None:
    from surefoot.claims.contrast import SAME
    from surefoot.explain.policy.drawing import tree_lines

    for branches, words, node in tree_lines(tree, verdicts=verdicts):
        colour = "" if not isinstance(node, int) else "green" if tree.leaves[node].label == SAME else "blue"
        screen.say(branches, (words, colour))


def _report_trees(screen: Screen, result: PolicyResult, full: bool) -> None:
    for kind, tree in result.trees.items():
        if kind == "contrastive":
            screen.say()
        screen.say(("Complete tree" if kind == "complete" else f"Contrastive tree, against {result.contrast}", "bold"))
        screen.say(tree.summary())
        for reason in dict.fromkeys(leaf.reason for leaf in tree.leaves if leaf.reason):
            screen.say(f"Unknown: {reason}.")
        if full or len(tree.leaves) <= MAX_LEAVES_SHOWN:
            _print_tree(screen, tree, verdicts=True)
        else:
            screen.say("It is too large to read. Give --max-leaves 16 for a smaller one, or --full to print it.")


def _report_materials(screen: Screen, materials: Materials) -> None:
    from surefoot_models.study.design import condition_name

    for number, item in enumerate(materials.items, 1):
        question = item.question
        screen.say((f"Policy {number}: {condition_name(question.sizes)}", "bold"))
        screen.say(str(question.policy))
        x, y = question.place
        screen.say(f"Question: x = {x}, y = {y}. Answer: {item.answer}, from the {question.ends_in} leaf.")
        for kind, tree in item.trees.items():
            size = f"depth {tree.depth}, {len(tree.leaves)} leaves, test fidelity {item.fidelity[kind]:.3f}"
            screen.say(f"The {kind} tree ({size}):")
            _print_tree(screen, tree, verdicts=False)
        screen.say()


def _report_analysis(screen: Screen, analysis: Analysis) -> None:
    if analysis.synthetic:
        screen.say(("SYNTHETIC DATA: these are not people's responses.", "bold"))
    screen.say(
        f"Participants: {analysis.participants}, after dropping {len(analysis.failed_practice)} who failed practice."
    )
    screen.say(f"Pairs of answers dropped for taking over 2 minutes: {analysis.slow_pairs}.")
    screen.say(f"Failed the memory check, and kept: {len(analysis.failed_memory_check)}.")
    screen.say()
    screen.say((f"{'measure':<12}{'comparison':<35}{'test':<15}{'p':<11}means", "bold"))
    for finding in analysis.tests:
        screen.say((_finding_line(finding), "green" if finding.significant else ""))
    screen.say()
    significant = sum(finding.significant for finding in analysis.tests)
    screen.say(f"* Significant after Benjamini-Hochberg at 0.05: {significant} of {len(analysis.tests)}.")
    screen.say("Times are seconds above each person's mean. A dash means too few data, or no variation.")


def _finding_line(finding: Finding) -> str:
    p = "-" if finding.p is None else f"{finding.p:.3g}" + (" *" if finding.significant else "")
    means = ", ".join(f"{name} {'-' if mean is None else f'{mean:.2f}'}" for name, mean in finding.means.items())
    return f"{finding.measure:<12}{finding.comparison:<35}{finding.test:<15}{p:<11}{means}"
