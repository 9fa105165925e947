"""The default model: its examples, its network, its recipe, and the experiments that chose and score it."""

from wattwho.training.default.shipping import train_default

__all__ = ["train_default"]
