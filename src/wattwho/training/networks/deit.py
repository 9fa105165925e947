"""Huang et al. 2022: an image classifier on the bitmap, and the distillation losses, equations 7 and 8."""

from collections.abc import Sequence
from typing import Literal

from timm.models.deit import VisionTransformerDistilled
from torch import Tensor, nn
from torch.nn import functional

from wattwho.errors import InputError
from wattwho.training.loop import Loss
from wattwho.training.networks.backbones import create_backbone

Distillation = Literal["soft", "hard", "none"]

LAMBDA = 0.1
TAU = 3.0


def soft_distillation(
    z_class: Tensor, z_token: Tensor, z_teacher: Tensor, y: Tensor, lam: float = LAMBDA, tau: float = TAU
) -> Tensor:
    """Equation 7: (1 − λ)·CE(ψ(Zs), y) + λ·τ²·KL(ψ(Zs/τ), ψ(Zt/τ)).

    The paper writes one Zs. As in DeiT (Touvron et al. 2021), the label's term takes the class token's logits, the
    teacher's term takes the distillation token's, and the divergence is that of the teacher from the student.
    """
    student, teacher = (z_token / tau).log_softmax(1), (z_teacher / tau).log_softmax(1)
    divergence = functional.kl_div(student, teacher, reduction="batchmean", log_target=True)
    return (1 - lam) * functional.cross_entropy(z_class, y) + lam * tau**2 * divergence


def hard_distillation(z_class: Tensor, z_token: Tensor, z_teacher: Tensor, y: Tensor) -> Tensor:
    """Equation 8: ½·CE(ψ(Zs), y) + ½·CE(ψ(Zs), y_t), where y_t is the teacher's answer. Tokens as in equation 7."""
    return (functional.cross_entropy(z_class, y) + functional.cross_entropy(z_token, z_teacher.argmax(1))) / 2


def distillation_loss(student: nn.Module, kind: Distillation) -> Loss:
    """For samples of (bitmap, the teacher's logits). In eval mode the student still averages its two heads."""
    if not isinstance(student, VisionTransformerDistilled):
        raise InputError(
            "This backbone has no distillation token. Name one that has, such as small_deit or "
            "deit_small_distilled_patch16_224, or use --distillation none."
        )
    student.set_distilled_training(True)  # or timm trains the average of the heads, and says nothing
    equation = {"soft": soft_distillation, "hard": hard_distillation}[kind]

    def loss(network: nn.Module, inputs: Sequence[Tensor], y: Tensor) -> Tensor:
        bitmaps, z_teacher = inputs
        z_class, z_token = network(bitmaps)
        value: Tensor = equation(z_class, z_token, z_teacher, y)
        return value

    return loss


def bitmap_classifier(
    backbone: str, shape: Sequence[int], classes: int, *, patch: int = 8, pretrained: bool = False
) -> nn.Module:
    """A DeiT, a ViT or a CNN for bitmaps of `shape`, which is (1, rows, columns)."""
    channels, rows, columns = shape
    patches = {}
    if "deit" in backbone or backbone.startswith("vit"):
        if rows % patch or columns % patch:
            raise InputError(
                f"Patches of {patch} pixels do not tile a bitmap of {rows} x {columns}, so its edge would be lost. "
                "Choose a patch size that divides both."
            )
        patches = {"img_size": (rows, columns), "patch_size": patch}
    return create_backbone(backbone, pretrained=pretrained, in_chans=channels, num_classes=classes, **patches)
