"""What the scripts that train networks share."""

from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn


class Dense(nn.Module):
    """ReLU layers of these sizes behind a scaler, so that the file takes raw values."""

    def __init__(self, centre: Tensor, scale: Tensor, *sizes: int) -> None:
        super().__init__()
        self.centre, self.scale = nn.Buffer(centre), nn.Buffer(scale)
        layers = [part for shape in pairwise([len(centre), *sizes]) for part in (nn.Linear(*shape), nn.ReLU())]
        self.layers = nn.Sequential(*layers[:-1])

    def forward(self, inputs: Tensor) -> Tensor:
        return self.layers((inputs - self.centre) / self.scale)


def export(network: nn.Module, example: Tensor, path: Path, takes: str, gives: str) -> None:
    axes = {name: {0: "N"} for name in (takes, gives)}
    torch.onnx.export(
        network.eval(), (example,), path, input_names=[takes], output_names=[gives], dynamic_axes=axes, dynamo=False
    )
