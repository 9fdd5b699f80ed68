import numpy as np
import onnxruntime
from playwright.sync_api import expect

from surefoot_models import locate, maze
from surefoot_models.maze.grid import ACTIONS, Maze

LIT = '[aria-current="true"] > .node'


def network_actions():
    grid, session = Maze.read(maze.MAP), onnxruntime.InferenceSession(locate("maze")[0])
    states = np.float32([list(grid.state(*place).values()) for place in grid.free_places()])
    scores = session.run(None, {session.get_inputs()[0].name: states})[0]
    return {place: ACTIONS[best] for place, best in zip(grid.free_places(), scores.argmax(axis=1), strict=True)}


def test_the_maze_shows_what_the_network_does_and_a_cell_lights_its_path(visitor):
    visitor.open("policy")
    visitor.press("Explain")
    complete, contrastive = visitor.card("Complete tree"), visitor.card("Contrastive tree")
    expect(visitor.page.get_by_role("heading", level=2)).to_have_text(["Maze", "Complete tree", "Contrastive tree"])
    expect(visitor.page.get_by_text("Exact: every leaf is proved")).to_have_count(2)

    actions, cells = network_actions(), visitor.page.get_by_role("gridcell")
    labels = dict(label.split(": ") for label in cells.evaluate_all("(cells) => cells.map((cell) => cell.ariaLabel)"))
    assert {(x, y): labels[f"x {x}, y {y}"].split(",")[0] for x, y in actions} == actions
    assert list(labels)[-20] == "x 0, y 0"

    visitor.page.get_by_role("gridcell", name="x 9, y 14:").click()
    expect(complete.locator(LIT).locator(".leaf")).to_have_text([actions[9, 14]])
    expect(contrastive.locator(LIT).locator(".leaf")).to_have_text(["same as contrast"])
    expect(contrastive.locator(LIT).last).to_contain_text("which is down, stay or up")
    expect(visitor.card("Maze")).to_contain_text(f"which is {actions[9, 14]}")
    expect(complete.locator(LIT).first).to_contain_text("column ≤")
    assert (
        complete.locator(LIT).count() == complete.locator("li:has(> .node):has([aria-current=true] .leaf)").count() + 1
    )

    for _ in range(4):
        visitor.page.keyboard.press("ArrowLeft")
    expect(visitor.card("Maze")).to_contain_text("In column 4, row 14")  # Over the obstacle at x = 5.
    expect(complete.locator(LIT).locator(".leaf")).to_have_text([actions[4, 14]])
    assert visitor.download("Download as SVG", complete).startswith(b"<svg")
    visitor.expect_fit_on_phone()


def test_a_tree_that_is_too_small_is_not_called_exact(visitor):
    visitor.open("policy")
    visitor.fill({"Most leaves (optional)": 2.5})
    visitor.press("Explain")
    visitor.expect_error("Most leaves (optional)", "whole number")
    visitor.fill({"Most leaves (optional)": 2})
    visitor.press("Explain")
    complete = visitor.card("Complete tree")
    expect(complete).to_contain_text("Not exact")
    expect(complete.get_by_text("Where it is wrong")).to_have_count(2)


def test_a_leaf_that_agrees_names_only_the_actions_within_it(visitor):
    def split(test, true, false):
        return {"feature": "a", **test, "true": true, "false": false}

    visitor.open("policy")
    low, high, codes = {"threshold": 3}, {"threshold": 7}, {"values": [-9, -8]}
    root = split(codes, {"leaf": 0}, split(low, {"leaf": 1}, split(high, {"leaf": 2}, {"leaf": 3})))
    script = "async (given) => (await import('/static/policy/overlap.js')).leavesWithin(...given).join('')"
    for path, within in [
        ([(codes, False), (low, True)], "b"),
        ([(codes, False), (low, False), (high, True)], "c"),
        ([(codes, False), ({"threshold": 5}, False)], "cd"),
        ([({"values": [-9]}, True)], "a"),
        ([({"values": [-9]}, False)], "abcd"),
    ]:
        steps = [[split(test, None, None), answer] for test, answer in path]
        assert visitor.page.evaluate(script, [{"root": root, "leaves": list("abcd")}, steps]) == within


def test_another_model_has_no_maze_and_a_wrong_contrast_is_named_at_its_field(lender, visitor):
    visitor.open("policy")
    visitor.choose_model(lender)
    visitor.fill({"Most leaves (optional)": 4})
    visitor.press("Explain")
    expect(visitor.page.get_by_role("heading", level=2)).to_have_text(["Complete tree"])

    visitor.field("Contrast with").select_option("maze")
    visitor.press("Explain")
    visitor.expect_error("Contrast with", "inputs|features")
    visitor.expect_refusal(422)
