"""The three ways to train a model. Each pairs a feature set with a network and its loss."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

import torch
from torch import nn

from wattwho.features import FeatureSet
from wattwho.features.bitmap import BitmapFeatures
from wattwho.features.physics import PhysicsFeatures
from wattwho.features.spectrogram import SpectrogramFeatures
from wattwho.training.default.network import build
from wattwho.training.loop import Loss, Schedule, cross_entropy, fit, predict
from wattwho.training.networks.concatenate import ConcatenateNetwork
from wattwho.training.networks.deit import Distillation, bitmap_classifier, distillation_loss
from wattwho.training.samples import Samples
from wattwho.view import EventView


@dataclass(frozen=True, kw_only=True)
class Job:
    """What every method is given."""

    training: Samples
    validation: Samples | None
    classes: int
    schedule: Schedule
    checkpoints: Path | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.training.inputs[0].shape[1:]

    def fit(self, network: nn.Module, title: str, loss: Loss = cross_entropy) -> nn.Module:
        checkpoint = self.checkpoints and self.checkpoints / f"{title.replace('/', '-')}.safetensors"
        fit(network, self.training, self.validation, self.schedule, loss=loss, checkpoint=checkpoint, title=title)
        return network


@dataclass(frozen=True, kw_only=True)
class Physics:
    """The default model's features and network."""

    name: ClassVar[str] = "physics"

    features: FeatureSet = field(default_factory=PhysicsFeatures)

    def fit_features(self, views: Sequence[EventView]) -> FeatureSet:
        return self.features

    def train(self, job: Job) -> nn.Module:
        torch.manual_seed(job.schedule.seed)
        return job.fit(build(job.training.inputs, job.classes), self.name)


@dataclass(frozen=True, kw_only=True)
class Deit:
    """Huang et al. 2022. With no distillation the backbone may be any image classifier of timm's."""

    name: ClassVar[str] = "deit"

    features: BitmapFeatures = field(default_factory=BitmapFeatures)
    backbone: str = "small_deit"
    pretrained: bool = False
    patch: int = 8
    distillation: Distillation = "soft"
    teacher: str = "resnet18"
    teacher_share: float = 0.25
    """The teacher's epochs, as a share of the student's. A CNN needs fewer, and each costs more."""

    def fit_features(self, views: Sequence[EventView]) -> FeatureSet:
        return self.features.fitted(views)

    def train(self, job: Job, teacher: nn.Module | None = None) -> nn.Module:
        title = f"{self.backbone}, {self.distillation} distillation" if self.distillation != "none" else self.backbone
        torch.manual_seed(job.schedule.seed)
        student = bitmap_classifier(self.backbone, job.shape, job.classes, patch=self.patch, pretrained=self.pretrained)
        if self.distillation == "none":
            return job.fit(student, title)
        loss = distillation_loss(student, self.distillation)
        # Bitmaps are not augmented, so the teacher need look at each only once.
        z_teacher = predict(teacher or self.train_teacher(job), job.training.inputs, job.schedule)
        taught = Samples((*job.training.inputs, z_teacher), job.training.targets)
        return replace(job, training=taught).fit(student, title, loss)

    def train_teacher(self, job: Job) -> nn.Module:
        schedule = replace(job.schedule, epochs=max(round(job.schedule.epochs * self.teacher_share), 1))
        return replace(self, backbone=self.teacher, distillation="none").train(replace(job, schedule=schedule))


@dataclass(frozen=True, kw_only=True)
class Concat:
    """Wu and Wang 2019. `shared` and `similarity` are for ablation."""

    name: ClassVar[str] = "concat"

    features: SpectrogramFeatures = field(default_factory=SpectrogramFeatures)
    backbone: str = "small_resnet"
    pretrained: bool = False
    shared: bool = False
    similarity: bool = True

    def fit_features(self, views: Sequence[EventView]) -> FeatureSet:
        return self.features

    def train(self, job: Job) -> nn.Module:
        torch.manual_seed(job.schedule.seed)
        options = {"pretrained": self.pretrained, "shared": self.shared, "similarity": self.similarity}
        return job.fit(ConcatenateNetwork(self.backbone, job.shape, job.classes, **options), self.name)


Method = Physics | Deit | Concat
