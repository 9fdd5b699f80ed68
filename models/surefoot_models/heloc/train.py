"""Train the bundled network on FICO's HELOC data set, which is not shipped with Surefoot.

python -m surefoot_models.heloc.train heloc.csv model.onnx
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from surefoot.errors import InputError
from surefoot.features.file import read_features
from surefoot.inputs.tables import read_rows

LABEL = "RiskPerformance"
NO_BUREAU_RECORD = -9
HIDDEN = (16, 8)
EPOCHS = 30
BATCH = 128
TEST_SHARE = 0.2


class Standardise(nn.Module):
    """The scaler as part of the graph, so that the file takes raw values."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, inputs: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", inputs.mean(0))
        self.register_buffer("deviation", torch.where(inputs.std(0) > 0, inputs.std(0), 1.0))

    def forward(self, inputs: Tensor) -> Tensor:
        return (inputs - self.mean) / self.deviation


def load(path: Path) -> tuple[Tensor, Tensor]:
    """The inputs and class indices of every applicant who has a bureau record."""
    features = read_features(Path(__file__).with_name("features.toml"))
    classes = features.classes or ()
    inputs, labels = [], []
    for row in read_rows(path, features):
        if row.point is None:
            raise InputError(str(row.error))
        if row.extra.get(LABEL) not in classes:
            raise InputError(f"{path}, row {row.number}: the column {LABEL} must hold {' or '.join(classes)}.")
        if row.point["ExternalRiskEstimate"] != NO_BUREAU_RECORD:
            inputs.append(list(row.point.values()))
            labels.append(classes.index(row.extra[LABEL]))
    return torch.from_numpy(np.array(inputs, dtype=np.float32)), torch.tensor(labels)


def fit(inputs: Tensor, labels: Tensor) -> nn.Module:
    first, second = HIDDEN
    network = nn.Sequential(
        Standardise(inputs),
        nn.Linear(inputs.shape[1], first),
        nn.ReLU(),
        nn.Linear(first, second),
        nn.ReLU(),
        nn.Linear(second, 2),
    )
    optimiser = torch.optim.AdamW(network.parameters(), lr=2e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(inputs)).split(BATCH):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(inputs[batch]), labels[batch]).backward()
            optimiser.step()
        schedule.step()
    return network.eval()


def export(network: nn.Module, example: Tensor, path: Path) -> None:
    torch.onnx.export(
        network,
        (example,),
        path,
        input_names=["applicant"],
        output_names=["logits"],
        dynamic_shapes=({0: "batch"},),
        external_data=False,
        verbose=False,
    )
    model = onnx.load(path)
    for part in (model.graph, *model.graph.node):  # The exporter notes stack traces, with local paths.
        del part.metadata_props[:]
    onnx.save(model, path)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the HELOC network and export it to ONNX.")
    parser.add_argument("data", type=Path, help=f"FICO's table: the 23 features and {LABEL}")
    parser.add_argument("out", type=Path, nargs="?", default=Path("heloc.onnx"), help="the ONNX file to write")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    try:
        inputs, labels = load(arguments.data)
    except InputError as error:
        parser.error(str(error))
    torch.manual_seed(arguments.seed)
    order, held_out = torch.randperm(len(inputs)), round(TEST_SHARE * len(inputs))
    test, train = order[:held_out], order[held_out:]
    network = fit(inputs[train], labels[train])
    export(network, inputs[:2], arguments.out)
    accuracy = (network(inputs[test]).argmax(1) == labels[test]).float().mean()
    print(f"Wrote {arguments.out}. Accuracy on {len(test):,} held-out applicants: {accuracy:.1%}")


if __name__ == "__main__":
    main()
