"""The alarm's training, on a few scenes."""

import numpy as np
import pytest
import torch
from needs import shared

from wattwho.alarms.follower import EDGE_INPUTS, MEMORY, MINUTE_INPUTS, VIEWS
from wattwho.alarms.verdict import FOLDER
from wattwho.networks import open_network
from wattwho.training.alarm.behaviours import MeasuredLoads
from wattwho.training.alarm.examples import SERIES_STEP
from wattwho.training.alarm.recipe import FOLLOWER, RISE, START, examples_of, fit, score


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
    task.save(network, found, tmp_path / task.file)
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


@pytest.fixture(scope="module")
def followed():
    return examples_of(FOLLOWER._replace(stocks=2), MeasuredLoads(shared("days")), (), [7])


def stepped(path, rows, facts):
    """The beliefs after each minute, with the first edge in it, as the alarm runs the network."""
    session, beliefs = open_network(path), []
    state = np.array([[facts[2 * VIEWS], *[0] * MEMORY]], np.float32)
    for row in rows[:, : MINUTE_INPUTS + EDGE_INPUTS].numpy():
        (outputs,) = session.run(None, {"row": row[None], "facts": facts.numpy()[None], "state": state})
        belief, state = np.split(outputs, [-1 - MEMORY], axis=1)
        beliefs.append(belief[0])
    return np.array(beliefs)


def test_the_follower_learns_and_its_export_gives_the_same_beliefs_a_minute_at_a_time(followed, tmp_path):
    torch.manual_seed(0)
    task, short = FOLLOWER._replace(epochs=12, batch_rows=2000), {n: followed[n] for n in (40, 80)}
    network = task.network(short).eval()
    untrained = score(task, network, short)["log_loss"]
    fit(task, network, short)
    assert score(task, network, short)["log_loss"] < 0.8 * untrained
    task.save(network, short, tmp_path / task.file)
    rows, facts = (each[:1] for each in short[80][:2])
    beliefs, edge_odds = network(rows, facts)
    expected = torch.cat([beliefs[0], edge_odds[0, :, :1]], 1).detach().numpy()
    assert stepped(tmp_path / task.file, rows[0], facts[0]) == pytest.approx(expected, abs=1e-2)


def test_the_shipped_follower_was_trained_on_what_the_alarm_reads_today(followed):
    rows, facts, targets, _ = followed[120]
    beliefs = np.array([stepped(FOLDER / FOLLOWER.file, *each) for each in zip(rows, facts, strict=True)])
    shares, finished = targets[..., 0].numpy(), targets[..., 1].numpy()
    assert np.mean(((beliefs[..., 1] > 0) == finished)[finished >= 0]) > 0.9
    assert np.median(np.abs(beliefs[..., 0] - shares)[finished == 0]) < 0.06
