"""Train the bundled `gtsrb` network: python -m surefoot_models.gtsrb.train DATA [--out FILE].

DATA holds train.npz and test.npz, each with `images` (uint8, [N, 32, 32, 3]) and `labels`. The network is shaped for
proofs. Strided convolutions stand in for max pooling, which would add ReLUs; they have no padding and small kernels,
because the float32 cover grows with a neuron's fan-in; and batch normalisation is folded into the weights on export.
An L1 penalty keeps Σ|w| small, which is the factor by which each layer loosens a bound.
"""

from pathlib import Path

import numpy as np
import torch
import typer
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval, fuse_linear_bn_eval

from surefoot_models.torch_parts import export

BUNDLED = Path(__file__).with_name("model.onnx")
CLASSES = 43
BATCH = 64
VALIDATION_IMAGES = 400
L1_PENALTY = 6e-5
NEGLIGIBLE_WEIGHT = 1e-4


def build() -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs, kernel in ((3, 20, 4), (20, 48, 3), (48, 80, 3)):
        layers += [nn.Conv2d(inputs, outputs, kernel, stride=2), nn.BatchNorm2d(outputs), nn.ReLU()]
    layers += [nn.Flatten(), nn.Linear(80 * 3 * 3, 160), nn.BatchNorm1d(160), nn.ReLU(), nn.Linear(160, CLASSES)]
    return nn.Sequential(*layers)


def load(path: Path) -> tuple[Tensor, Tensor]:
    with np.load(path) as arrays:
        return torch.from_numpy(arrays["images"]).permute(0, 3, 1, 2) / 255, torch.from_numpy(arrays["labels"])


def jitter(size: float, *shape: int) -> Tensor:
    return torch.empty(shape).uniform_(-size, size)


def augmented(images: Tensor) -> Tensor:
    """Each image turned, zoomed, sheared and shifted a little, and then seen in another light."""
    count = len(images)
    turn, zoom = jitter(0.2, count), jitter(0.15, count).exp()
    rotation = torch.stack([turn.cos(), -turn.sin(), turn.sin(), turn.cos()], dim=1).view(count, 2, 2)
    linear = rotation * zoom.view(count, 1, 1) + jitter(0.07, count, 2, 2)
    grid = functional.affine_grid(torch.cat([linear, jitter(0.12, count, 2, 1)], dim=2), list(images.shape), False)
    moved = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    contrast = (jitter(0.6, count, 1, 1, 1) + jitter(0.08, count, 3, 1, 1)).exp()
    brightness = jitter(0.12, count, 1, 1, 1).maximum(-0.5 * contrast * moved.mean(dim=(1, 2, 3), keepdim=True))
    return (contrast * moved + brightness).clamp(0, 1).contiguous(memory_format=torch.channels_last)


def accuracy(network: nn.Module, images: Tensor, labels: Tensor) -> float:
    with torch.no_grad():
        return float((network.eval()(images).argmax(dim=1) == labels).float().mean())


def fit(network: nn.Module, images: Tensor, labels: Tensor, epochs: int) -> None:
    """Train on all but the first images, and report on those. They share signs with the rest, so they flatter."""
    held = VALIDATION_IMAGES
    steps = (len(images) - held) // BATCH
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=epochs * steps, pct_start=0.15)
    weights = [parameter for parameter in network.parameters() if parameter.ndim > 1]
    for epoch in range(1, epochs + 1):
        network.train()
        for batch in (held + torch.randperm(len(images) - held)).split(BATCH)[:steps]:
            optimiser.zero_grad()
            loss = functional.cross_entropy(network(augmented(images[batch])), labels[batch], label_smoothing=0.05)
            (loss + L1_PENALTY * sum(weight.abs().sum() for weight in weights)).backward()
            optimiser.step()
            schedule.step()
        print(f"epoch {epoch}: validation accuracy {accuracy(network, images[:held], labels[:held]):.3f}", flush=True)
    for weight in weights:
        weight.data[weight.abs() < NEGLIGIBLE_WEIGHT] = 0


def folded(network: nn.Sequential) -> nn.Sequential:
    layers: list = []
    for layer in network.eval():
        if isinstance(layer, nn.BatchNorm2d):
            layers[-1] = fuse_conv_bn_eval(layers[-1], layer)
        elif isinstance(layer, nn.BatchNorm1d):
            layers[-1] = fuse_linear_bn_eval(layers[-1], layer)
        else:
            layers.append(layer)
    return nn.Sequential(*layers).eval()


def main(data: Path, out: Path = BUNDLED, epochs: int = 80) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    network = build()
    fit(network, *load(data / "train.npz"), epochs)
    network = folded(network)
    export(network, torch.zeros(1, 3, 32, 32), out, "image", "logits")
    print(f"test accuracy {accuracy(network, *load(data / 'test.npz')):.3f}")


if __name__ == "__main__":
    typer.run(main)
