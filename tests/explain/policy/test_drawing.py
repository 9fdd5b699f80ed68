from xml.etree import ElementTree

from surefoot.claims.cell import Cell, Condition
from surefoot.claims.contrast import SAME
from surefoot.explain.policy.drawing import tree_svg, tree_text
from surefoot.explain.policy.tree import Leaf, Split, Tree
from surefoot.features.feature import Feature

CELL = Cell({}, {})
KIND = Condition(Feature("<kind>\x1b", type="category", values=("a&b", "c", "d")), "in", members=("a&b", "c"))
TREE = Tree(
    Split(Condition(Feature("age", range=(0, 99)), "<=", 30.5), Split(KIND, 0, 1), 2),
    (Leaf(CELL, "yes", "proved"), Leaf(CELL, SAME, "refuted"), Leaf(CELL, "no")),
)


def test_text():
    assert tree_text(TREE).splitlines() == [
        "age ≤ 30.5?",
        "├─ True: <kind>\\x1b is a&b or c?",
        "│  ├─ True: yes (✓ proved)",
        "│  └─ False: same as contrast (✗ refuted)",
        "└─ False: no (? unknown)",
    ]


def test_svg_has_blue_actions_green_contrasts_and_answers_on_its_edges():
    groups = {group.get("data-path"): group for group in ElementTree.fromstring(tree_svg(TREE, "<")).findall("{*}g")}
    assert {path: [text.text for text in group.findall("{*}text")] for path, group in groups.items()} == {
        "": ["age ≤ 30.5?"],
        "T": ["True", "<kind>\\x1b is a&b or c?"],
        "TT": ["True", "yes (✓ proved)"],
        "TF": ["False", "same as contrast (✗ refuted)"],
        "F": ["False", "no (? unknown)"],
    }
    fills = [bytes.fromhex(groups[path].find("{*}rect").get("fill")[1:]) for path in ("TT", "TF", "F")]
    assert [("red", "green", "blue")[fill.index(max(fill))] for fill in fills] == ["blue", "green", "blue"]


def test_svg_uses_labels_and_names_what_the_complete_tree_does_in_a_contrast_leaf():
    age = Feature("age", label="years of age", range=(0, 99))
    young, old = Condition(age, "<=", 30.5), Condition(age, "<=", 60)
    cells = [Cell({"age": ends}, {}) for ends in ((0, 30.5), (30.5, 99))]
    contrastive = Tree(Split(young, 0, 1), tuple(Leaf(cell, SAME, "proved") for cell in cells))
    complete = Tree(Split(young, 0, Split(old, 1, 2)), (Leaf(CELL, "a", "proved"), Leaf(CELL, "c"), Leaf(CELL, "b")))
    drawn = ElementTree.fromstring(tree_svg(contrastive, "", labels=True, complete=complete))
    assert [group.findall("{*}text")[-1].text for group in drawn.findall("{*}g")] == [
        "years of age ≤ 30.5?",
        "same as contrast (✓ proved), which is a",
        "same as contrast (✓ proved), which is perhaps b or c",
    ]
    assert "years" not in tree_svg(contrastive, "") and "which" not in tree_svg(contrastive, "")
