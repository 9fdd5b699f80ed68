"""Train the bundled network on FICO's HELOC data set, which is not shipped with Surefoot.

python -m surefoot_models.heloc.train heloc.csv model.onnx
"""

from pathlib import Path
from typing import Annotated

import torch
import typer
from torch import Tensor, nn

from surefoot_models.heloc.data import TEST_SHARE, load
from surefoot_models.torch_parts import Dense, export

HIDDEN = (16, 8)
EPOCHS = 30
BATCH = 128


def fit(inputs: Tensor, labels: Tensor) -> nn.Module:
    network = Dense(inputs.mean(0), torch.where(inputs.std(0) > 0, inputs.std(0), 1.0), *HIDDEN, 2)
    optimiser = torch.optim.AdamW(network.parameters(), lr=2e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(inputs)).split(BATCH):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(inputs[batch]), labels[batch]).backward()
            optimiser.step()
        schedule.step()
    return network.eval()


def main(data: Path, out: Annotated[Path, typer.Argument()] = Path("heloc.onnx"), seed: int = 0) -> None:
    """Train the network on DATA, FICO's table of the 23 features and RiskPerformance, and write it to OUT."""
    inputs, labels = map(torch.from_numpy, load(data))
    torch.manual_seed(seed)
    test, train = torch.randperm(len(inputs)).tensor_split([round(TEST_SHARE * len(inputs))])
    network = fit(inputs[train], labels[train])
    export(network, inputs[:2], out, "applicant", "logits")
    accuracy = (network(inputs[test]).argmax(1) == labels[test]).float().mean()
    print(f"Wrote {out}. Accuracy on {len(test):,} held-out applicants: {accuracy:.1%}")


if __name__ == "__main__":
    typer.run(main)
