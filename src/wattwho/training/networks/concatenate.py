"""Wu and Wang 2019: the concatenate network of their figures 4 and 5, and the plain CNN that they compare it with."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from wattwho.errors import InputError
from wattwho.training.networks.backbones import create_backbone

FILTERS = 256
DIFFERENCE_UNITS = 256
CLASSIFIER_UNITS = 64


class Embedding(nn.Module):
    """Equation 3, X = f(S): a spectrogram block into a feature map, by any timm backbone without its head."""

    def __init__(self, backbone: str, block_shape: Sequence[int], pretrained: bool) -> None:
        super().__init__()
        self.backbone = create_backbone(
            backbone, pretrained=pretrained, in_chans=block_shape[0], num_classes=0, global_pool=""
        )
        try:
            with torch.no_grad():
                self.channels, self.height, self.width = self.eval()(torch.zeros(1, *block_shape)).shape[1:]
        except RuntimeError as error:
            raise InputError(
                f"{backbone} cannot take blocks of {' x '.join(map(str, block_shape))} ({error}). "
                "Use --blocks paper, which are larger, or another backbone."
            ) from error
        self.train()

    def forward(self, block: Tensor) -> Tensor:
        # With frequency, the long axis, last, a CPU trains about 1.6 times as fast.
        feature: Tensor = self.backbone.forward_features(block.transpose(2, 3))  # type: ignore[operator]
        return feature


class Similarity(nn.Module):
    """Equation 11: the implicit background, from the channel-wise concatenation of the two features.

    The kernel "is determined by the embedding": here it is 3 along an axis that has 3 cells or more, and else 1.
    """

    def __init__(self, channels: int, height: int, width: int) -> None:
        super().__init__()
        kernel = (3 if height >= 3 else 1, 3 if width >= 3 else 1)
        self.layers = nn.Sequential(
            nn.Conv2d(2 * channels, FILTERS, kernel, stride=1, padding="same", bias=False),
            nn.BatchNorm2d(FILTERS),
            nn.ReLU(),
            nn.Conv2d(FILTERS, FILTERS, kernel, stride=1, padding="same", bias=False),
            nn.BatchNorm2d(FILTERS),
            nn.ReLU(),
        )

    def forward(self, background: Tensor, mixed: Tensor) -> Tensor:
        implicit: Tensor = self.layers(torch.cat([background, mixed], dim=1))
        return implicit


def difference_module(channels: int) -> nn.Module:
    """Equation 12: two layers that learn to take the implicit background from the mixed feature."""
    return nn.Sequential(
        nn.Linear(channels, DIFFERENCE_UNITS), nn.ReLU(), nn.Linear(DIFFERENCE_UNITS, DIFFERENCE_UNITS), nn.ReLU()
    )


def classifier(channels: int, classes: int) -> nn.Module:
    """Equation 14, up to its softmax, which the loss (equation 13) and `Model.classify` apply."""
    return nn.Sequential(nn.Linear(channels, CLASSIFIER_UNITS), nn.ReLU(), nn.Linear(CLASSIFIER_UNITS, classes))


class ConcatenateNetwork(nn.Module):
    """Equation 2: the target's feature is the difference of the mixed feature from the background hidden in it.

    `shared` and `similarity` are for ablation. With no similarity module the explicit background stands in.
    """

    def __init__(
        self,
        backbone: str,
        block_shape: Sequence[int],
        classes: int,
        *,
        pretrained: bool = False,
        shared: bool = False,
        similarity: bool = True,
    ) -> None:
        super().__init__()
        self.embed_mixed = mixed = Embedding(backbone, block_shape, pretrained)
        self.embed_background = mixed if shared else Embedding(backbone, block_shape, pretrained)
        self.similarity = Similarity(mixed.channels, mixed.height, mixed.width) if similarity else None
        self.difference = difference_module((FILTERS if similarity else mixed.channels) + mixed.channels)
        self.classifier = classifier(DIFFERENCE_UNITS, classes)

    def forward(self, background_block: Tensor, mixed_block: Tensor) -> Tensor:
        background, mixed = self.embed_background(background_block), self.embed_mixed(mixed_block)
        implicit = background if self.similarity is None else self.similarity(background, mixed)
        with_shortcut = torch.cat([implicit, mixed], dim=1)
        target = self.difference(with_shortcut.mean(dim=(2, 3)))
        logits: Tensor = self.classifier(target)
        return logits


class PlainNetwork(nn.Module):
    """One embedding and the classifier: on the whole spectrogram, or on the mixed block alone."""

    def __init__(self, backbone: str, block_shape: Sequence[int], classes: int, *, whole: bool) -> None:
        super().__init__()
        channels, bins, frames = block_shape
        self.whole = whole
        self.embed = Embedding(backbone, (channels, bins, 2 * frames if whole else frames), pretrained=False)
        self.classifier = classifier(self.embed.channels, classes)

    def forward(self, background_block: Tensor, mixed_block: Tensor) -> Tensor:
        image = torch.cat([background_block, mixed_block], dim=3) if self.whole else mixed_block
        logits: Tensor = self.classifier(self.embed(image).mean(dim=(2, 3)))
        return logits
