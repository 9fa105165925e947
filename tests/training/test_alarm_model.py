"""The alarm's training, on a few scenes."""

import numpy as np
import pytest
import torch
from needs import shared

from wattwho.alarms.verdict import FOLDER
from wattwho.networks import open_network
from wattwho.training.alarm.behaviours import MeasuredLoads
from wattwho.training.alarm.examples import SERIES_STEP
from wattwho.training.alarm.recipe import RISE, START, examples_of, fit, save, score


@pytest.fixture(scope="module", params=[START, RISE], ids=["start", "rise"])
def task(request):
    return request.param._replace(stocks=2, epochs=6, batch_rows=request.param.batch_rows // 4)


@pytest.fixture(scope="module")
def found(task):
    return examples_of(task, MeasuredLoads(shared("days")), (), [7])


def inputs_of(columns, count=None):
    series, facts = (each[:count] for each in columns[:2])
    return series * (SERIES_STEP if series.dtype == torch.int8 else 1), facts


def outputs_of(path, inputs):
    session = open_network(path)
    names = [each.name for each in session.get_inputs()]
    feeds = (dict(zip(names, (each.numpy()[None] for each in row), strict=True)) for row in zip(*inputs, strict=True))
    return np.concatenate([session.run(None, feed)[0] for feed in feeds])


def test_the_network_learns_and_its_export_agrees_with_it_at_every_length(task, found, tmp_path):
    torch.manual_seed(0)
    network = task.network(found).eval()
    untrained = score(task, network, found)["log_loss"]
    fit(task, network, found)
    assert score(task, network, found)["log_loss"] < 0.6 * untrained
    save(network, found, tmp_path / task.file)
    for columns in found.values():
        expected = network(*inputs_of(columns, 3)).detach().numpy()
        assert outputs_of(tmp_path / task.file, inputs_of(columns, 3)) == pytest.approx(expected, abs=1e-3)


def test_the_shipped_network_was_trained_on_the_evidence_that_the_alarm_gives_today(task, found):
    is_right = []
    for columns in found.values():
        outputs = outputs_of(FOLDER / task.file, inputs_of(columns))
        odds, truth = (outputs[:, 1], columns[2][:, 1]) if task.file == START.file else (outputs[..., 0], columns[3])
        is_right += ((odds > 0) == truth.numpy()).ravel().tolist()
    assert np.mean(is_right) > 0.9
