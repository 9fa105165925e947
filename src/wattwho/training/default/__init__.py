"""The default model: its examples, its network, its recipe, and the experiments that chose and score it."""

from wattwho.training.default.recipe import train_default

__all__ = ["train_default"]
