"""timm's models by name, and two that are sized for one core."""

from typing import Any

import timm
from torch import nn

from wattwho.errors import InputError

SMALL: dict[str, tuple[str, dict[str, Any]]] = {
    "small_deit": ("deit_tiny_distilled_patch16_224", {"embed_dim": 64, "depth": 3, "num_heads": 4, "mlp_ratio": 2.0}),
    "small_resnet": ("resnet10t", {"stem_width": 16, "channels": (32, 32, 48, 64)}),
}


def create_backbone(name: str, *, pretrained: bool = False, **arguments: Any) -> nn.Module:
    timm_name, sizes = SMALL.get(name, (name, {}))
    if not timm.is_model(timm_name):
        raise InputError(
            f"There is no backbone called {name!r}. Give {' or '.join(SMALL)}, or a name from timm.list_models(), "
            "such as resnet18, densenet121 or legacy_xception."
        )
    if pretrained and name in SMALL:
        raise InputError(f"{name} has no pretrained weights. Name one of timm's own models, such as resnet18.")
    try:
        network: nn.Module = timm.create_model(timm_name, pretrained=pretrained, **sizes, **arguments)
    except (OSError, RuntimeError, TypeError) as error:
        raise InputError(f"timm could not build {name} ({error}). Try another backbone, or no --pretrained.") from error
    return network
