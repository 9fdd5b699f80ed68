"""Train the maze policy by actor-critic reinforcement learning: `python -m surefoot_models.maze.train`.

The agent's job is to patrol the goal, a strip that lies along the maze's middle line. It is paid for each step towards
the strip's columns, less for one towards or across that line, and pays for moving and for bumping. Obstacles are
drawn afresh at every step, so it meets all 6,400 combinations of its features and cannot learn one map by heart.

The critic is a table of action values, learnt by temporal differences under the actor's policy. The actor is the
network, and moves towards the action that the critic values most. It sees each feature with a little noise, which
widens its margins and smooths it between whole numbers.
"""

from pathlib import Path

import torch
import typer
from torch import Tensor, nn

from surefoot_models.maze import MAP
from surefoot_models.maze.grid import ACTIONS, MOVES, Maze
from surefoot_models.torch_parts import Dense, export

BUNDLED = MAP.with_name("model.onnx")
STEPS = 8000
BATCH = 1024
DISCOUNT = 0.3
CRITIC_RATE = 0.2
COLUMN_PAY = 3.0
ROW_PAY = 1.0
MOVE_COST = 0.3
BUMP_COST = 1.0
BLUR = 0.4
SHIFTS = torch.tensor([*MOVES.values(), (0, 0)])


def among_random_obstacles(cells: Tensor) -> Tensor:
    return torch.cat([cells, torch.randint(2, (len(cells), len(MOVES)))], dim=1)


def pay(maze: Maze, cells: Tensor, reached: Tensor) -> Tensor:
    columns = torch.tensor([x for x, _ in maze.goal])
    before, after = ((places[:, :1] - columns).abs().amin(dim=1) for places in (cells, reached))
    towards_line = torch.sign((maze.size - 1) / 2 - cells[:, 1]) * (reached - cells)[:, 1]
    return COLUMN_PAY * (before - after) + ROW_PAY * towards_line


def step(maze: Maze, states: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    """The next states and the rewards."""
    cells = states[:, :2]
    bumped = nn.functional.pad(states[:, 2:], (0, 1)).gather(1, actions[:, None])
    reached = (cells + SHIFTS[actions] * (1 - bumped)).clamp(0, maze.size - 1)
    costs = MOVE_COST * (actions < len(MOVES)) + BUMP_COST * bumped[:, 0]
    return among_random_obstacles(reached), pay(maze, cells, reached) - costs


def train(maze: Maze) -> Dense:
    torch.manual_seed(0)
    centre, scale = torch.tensor([[(maze.size - 1) / 2, 2.0]] * 2 + [[0.5, 0.5]] * len(MOVES)).T  # x, y, the flags
    actor = Dense(centre, scale, 24, 16, len(ACTIONS))
    critic = torch.zeros(maze.size, maze.size, *[2] * len(MOVES), len(ACTIONS))
    optimiser = torch.optim.AdamW(actor.parameters(), weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, max_lr=0.02, total_steps=STEPS)
    for _ in range(STEPS):
        states = among_random_obstacles(torch.randint(maze.size, (BATCH, 2)))
        actions = torch.randint(len(ACTIONS), (BATCH,))
        following, rewards = step(maze, states, actions)
        with torch.no_grad():
            returns = rewards + DISCOUNT * critic[(*following.T, actor(following.float()).argmax(dim=1))]
        critic[(*states.T, actions)] += CRITIC_RATE * (returns - critic[(*states.T, actions)])
        seen = states + BLUR * (2 * torch.rand(states.shape) - 1)
        loss = nn.functional.cross_entropy(actor(seen), critic[(*states.T,)].argmax(dim=1))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return actor.eval()


def main(out: Path = BUNDLED) -> None:
    torch.set_num_threads(1)
    maze = Maze.read(MAP)
    actor = train(maze)
    states = torch.cartesian_prod(*[torch.arange(maze.size)] * 2, *[torch.arange(2)] * len(MOVES)).float()
    best, second = actor(states).detach().topk(2).values.T
    print(f"smallest margin over {len(states):,} states: {(best - second).min():.2f}")
    export(actor, states[:1], out, "state", "scores")


if __name__ == "__main__":
    typer.run(main)
