from itertools import product

import numpy as np

from surefoot import Model
from surefoot.explain.policy.contrasts import load_contrast
from surefoot_models.maze import CONTRAST, MAP
from surefoot_models.maze.grid import ACTIONS, MOVES, Maze
from surefoot_models.study.policies import contrast_move

MAZE = Maze.read(MAP)


def test_the_policy_reaches_the_goal_from_every_cell():
    classifier = Model.load("maze").classifier
    assert (MAZE.size, classifier.classes) == (20, ACTIONS)
    actions = {place: ACTIONS[classifier.decide(MAZE.state(*place))] for place in MAZE.free_places()}
    for x, y in MAZE.free_places():
        for _ in range(40):
            dx, dy = MOVES.get(actions[x, y], (0, 0))
            x, y = x + dx, y + dy
            assert MAZE.is_free(x, y)
        assert (x, y) in MAZE.goal


def test_every_state_has_a_clear_action():
    states = np.float64(list(product(range(20), range(20), *[range(2)] * 4)))
    second, best = np.sort(Model.load("maze").classifier.space.run(states))[:, -2:].T
    assert (best - second).min() > 1


def test_the_bundled_contrast_is_that_of_the_study():
    contrast = load_contrast(Model.load("maze").classifier, CONTRAST)
    for x, y in MAZE.free_places():
        state, move = MAZE.state(x, y), contrast_move(y, MAZE.size)
        (action,) = contrast.decide(np.float64([list(state.values())]))
        assert ACTIONS[action] == ("stay" if state[f"blocked_{move}"] else move)
