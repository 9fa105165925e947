import math

import pytest
import torch

from wattwho.errors import InputError
from wattwho.training.networks import deit
from wattwho.training.networks.concatenate import ConcatenateNetwork

BITMAP, BLOCK = (1, 32, 40), (2, 96, 4)
Y = torch.tensor([0])


def logits(*probabilities, times=1.0):
    return times * torch.tensor([probabilities]).log()


def test_equation_7():
    # At τ = 3 the token says ½, ½ and the teacher 0.9, 0.1.
    loss = deit.soft_distillation(logits(0.8, 0.2), logits(0.5, 0.5), logits(0.9, 0.1, times=3), Y)
    divergence = 0.9 * math.log(0.9 / 0.5) + 0.1 * math.log(0.1 / 0.5)
    assert loss.item() == pytest.approx(0.9 * -math.log(0.8) + 0.1 * 9 * divergence, rel=1e-5)


def test_equation_8():
    loss = deit.hard_distillation(logits(0.8, 0.2), logits(0.7, 0.3), logits(0.4, 0.6), Y)
    assert loss.item() == pytest.approx(-(math.log(0.8) + math.log(0.3)) / 2, rel=1e-5)


def test_the_label_trains_one_head_the_teacher_the_other_and_prediction_averages_them():
    student, bitmap = deit.bitmap_classifier("small_deit", BITMAP, 2), torch.ones(1, *BITMAP)
    deit.distillation_loss(student, "hard")(student, [bitmap, logits(0.1, 0.9)], Y).backward()
    assert student.head.bias.grad.argmin() == 0
    assert student.head_dist.bias.grad.argmin() == 1
    z_class, z_token = student(bitmap)
    assert torch.allclose(student.eval()(bitmap), (z_class + z_token) / 2, atol=1e-6)


def test_distillation_needs_its_token():
    with pytest.raises(InputError, match="no distillation token"):
        deit.distillation_loss(deit.bitmap_classifier("small_resnet", BITMAP, 2), "soft")


@pytest.mark.parametrize(
    ("backbone", "options", "message"),
    [("small_deit", {"patch": 16}, "do not tile"), ("resnet19", {}, "no backbone called 'resnet19'")],
)
def test_a_network_that_cannot_be_built_is_named(backbone, options, message):
    with pytest.raises(InputError, match=message):
        deit.bitmap_classifier(backbone, BITMAP, 2, **options)


def test_the_concatenate_network_has_the_papers_layers():
    network = ConcatenateNetwork("small_resnet", BLOCK, classes=5)
    convolutions = [each for each in network.similarity.modules() if isinstance(each, torch.nn.Conv2d)]
    assert [(each.in_channels, each.out_channels, each.stride) for each in convolutions] == [
        (2 * 64, 256, (1, 1)),
        (256, 256, (1, 1)),
    ]
    widths = [each.out_features for each in network.modules() if isinstance(each, torch.nn.Linear)]
    assert widths == [256, 256, 64, 5]


@pytest.mark.parametrize("shared", [False, True])
def test_the_embeddings_have_separate_weights_unless_shared(shared):
    network = ConcatenateNetwork("small_resnet", BLOCK, 3, shared=shared).eval()
    block = torch.ones(1, *BLOCK)
    assert torch.equal(network.embed_background(block), network.embed_mixed(block)) == shared


def test_the_shortcut_carries_the_mixed_feature_and_only_that():
    torch.manual_seed(0)
    network = ConcatenateNetwork("small_resnet", BLOCK, 3).eval()
    torch.nn.init.zeros_(network.similarity.layers[3].weight)
    one, other = torch.randn(2, 1, *BLOCK)
    assert torch.equal(network(one, one), network(other, one))
    assert not torch.equal(network(one, one), network(one, other))


@pytest.mark.parametrize("backbone", ["densenet121", "legacy_xception"])
def test_the_papers_embeddings_take_the_papers_blocks(backbone):
    block = torch.zeros(1, 2, 224, 50)
    with torch.no_grad():
        assert ConcatenateNetwork(backbone, block.shape[1:], 4).eval()(block, block).shape == (1, 4)
