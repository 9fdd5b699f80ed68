"""A tree as indented text, and as SVG that reads from left to right."""

from collections.abc import Iterator
from html import escape
from itertools import accumulate

from rich.cells import cell_len

from surefoot.claims.contrast import SAME
from surefoot.errors import printable
from surefoot.explain.policy.tree import Leaf, Node, Split, Tree

MARKS = {"proved": "✓ proved", "refuted": "✗ refuted", "unknown": "? unknown"}
ANSWERS = {"T": "True", "F": "False"}

ROW, HEIGHT, PADDING, EDGE, MARGIN, LETTER = 40, 30, 10, 68, 12, 7.8
"""In pixels: from leaf to leaf, a node's height, the room beside its text, between columns, around all, a letter."""

_INK = "#1c2733"
_QUESTION, _ACTION, _CONTRAST = ("#ffffff", "#5b6876"), ("#cfe2ff", "#1d5fc2"), ("#cdeed6", "#1e7d3c")
"""Fill and outline."""


def tree_text(tree: Tree) -> str:
    return "\n".join(start + words for start, words, _ in tree_lines(tree))


def tree_lines(tree: Tree, *, verdicts: bool = True) -> Iterator[tuple[str, str, Node]]:
    """For each line: the branches that lead to it, its words, and its node."""
    for path, node in tree.walk():
        indent = "".join("│  " if answer == "T" else "   " for answer in path[:-1])
        branch = {"": "", "T": "├─ True: ", "F": "└─ False: "}[path[-1:]]
        yield indent + branch, _words(tree, node, verdicts), node


def tree_svg(
    tree: Tree, title: str, *, verdicts: bool = True, labels: bool = False, complete: Tree | None = None
) -> str:
    """Action leaves are blue and contrast leaves green. Each node is a group whose `data-path` is its path.

    Questions may use the features' `labels`, and a contrast leaf may name what the `complete` tree does there.
    """
    nodes = dict(tree.walk())
    words = {path: _words(tree, node, verdicts, labels) for path, node in nodes.items()}
    for path, leaf in zip(tree.paths, tree.leaves, strict=True):
        if complete and leaf.label == SAME:
            words[path] += f", which is {_actions(list(complete.leaves_within(tree, path)))}"
    widths = {path: round(LETTER * cell_len(text)) + 2 * PADDING for path, text in words.items()}
    widest = [0] * (tree.depth + 1)
    ys: dict[str, float] = {}
    for path, node in reversed(nodes.items()):
        if isinstance(node, Split):
            ys[path] = (ys[path + "T"] + ys[path + "F"]) / 2
            widest[len(path)] = max(widest[len(path)], widths[path])
        else:
            ys[path] = MARGIN + ROW * (node + 0.5)
    xs = list(accumulate((width + EDGE for width in widest), initial=MARGIN))
    width = max(xs[len(path)] + widths[path] for path in nodes) + MARGIN
    height = ROW * len(tree.leaves) + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" '
        f'role="img" font-family="Menlo, Consolas, \'DejaVu Sans Mono\', monospace" font-size="13" fill="{_INK}">',
        f'<title>{escape(printable(title))}</title><rect width="{width}" height="{height}" fill="#ffffff"/>',
    ]
    for path, node in nodes.items():
        x, y, parent = xs[len(path)], ys[path], path[:-1]
        start, bend = f"{xs[len(parent)] + widths[parent]:.0f} {ys[parent]:.0f}", x - EDGE + 12
        edge = path and (
            f'<path d="M{start}H{bend:.0f}V{y:.0f}H{x:.0f}" fill="none" stroke="{_QUESTION[1]}"/>'
            f'<text x="{bend + 7:.0f}" y="{y - 5:.0f}" font-size="12">{ANSWERS[path[-1]]}</text>'
        )
        box = _box(x, y, widths[path], words[path], _style(tree, node, verdicts))
        parts.append(f'<g data-path="{path}">{edge}{box}</g>')
    return "\n".join([*parts, "</svg>"])


def _words(tree: Tree, node: Node, verdicts: bool, labels: bool = False) -> str:
    if isinstance(node, Split):
        return printable(node.about(node.condition.feature.label) if labels else node.text) + "?"
    leaf = tree.leaves[node]
    return printable(leaf.label) + (f" ({MARKS[leaf.verdict]})" if verdicts else "")


def _actions(leaves: list[Leaf]) -> str:
    *most, last = sorted({printable(leaf.label) for leaf in leaves})
    doubt = "" if all(leaf.verdict == "proved" for leaf in leaves) else "perhaps "
    return f"{doubt}{', '.join(most)}{' or ' if most else ''}{last}"


def _style(tree: Tree, node: Node, verdicts: bool) -> str:
    if isinstance(node, Split):
        return 'rx="4" fill="{}" stroke="{}"'.format(*_QUESTION)
    leaf = tree.leaves[node]
    dashes = ' stroke-dasharray="5 3"' if verdicts and leaf.verdict != "proved" else ""
    return 'rx="15" fill="{}" stroke="{}"'.format(*(_CONTRAST if leaf.label == SAME else _ACTION)) + dashes


def _box(x: float, y: float, width: float, words: str, style: str) -> str:
    return (
        f'<rect x="{x:.0f}" y="{y - HEIGHT / 2:.0f}" width="{width:.0f}" height="{HEIGHT}" {style}/>'
        f'<text x="{x + width / 2:.0f}" y="{y + 4.5:.0f}" text-anchor="middle">{escape(words)}</text>'
    )
