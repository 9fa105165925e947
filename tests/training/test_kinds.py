import json

import numpy as np
import pytest
from run_tables import DAY_S, table_of

from wattwho.learning import kinds
from wattwho.learning.features import episodes_of
from wattwho.training.kinds.examples import LabelledHome, label_runs
from wattwho.training.kinds.fitting import fit
from wattwho.training.kinds.recipe import write_card, write_model


def home(seed):
    """A fridge, a kettle and a lamp, as runs and as true watts."""
    rng, runs, owners, watts = np.random.default_rng(seed), [], [], np.zeros((3, DAY_S))
    plans = [
        (range(500, 80_000, 3000), 1000, 100, "inductive", 1),
        (range(9000, 80_000, 20_000), 150, 2200, "resistive", 0),
        ([60_000], 9000, 60, "resistive", 2),
    ]
    for owner, (starts, length_s, power_w, *rest) in enumerate(plans):
        for on_s in np.array(starts) + rng.integers(300):
            watts[owner, on_s : on_s + length_s] = power_w
            runs.append((on_s, length_s, power_w, *rest))
            owners.append(owner)
    return label_runs(table_of(runs), ["fridge", "kettle", "lamp"], watts), owners


def test_runs_are_labelled_by_the_appliance_that_switched_with_them(tmp_path):
    labelled, owners = home(0)
    labelled.save(tmp_path / "home.npz")
    assert LabelledHome.load(tmp_path / "home.npz").owners.tolist() == owners


def test_the_exported_model_knows_another_home(tmp_path, monkeypatch):
    homes = [home(seed)[0] for seed in range(3)]
    write_model([fit(homes, steps=400, seed=0)], homes[0].table, tmp_path)
    write_card(tmp_path, "", len(homes), has_traces=False)
    monkeypatch.setattr(kinds, "FOLDER", tmp_path)
    other, owners = home(9)
    episodes = episodes_of(other.table, other.table.loads())
    beliefs, places = kinds.believe(episodes), episodes.of_runs
    assert beliefs.kinds.sum(axis=1) == pytest.approx(1)
    assert [kinds.KINDS[k] for k in beliefs.kinds[places].argmax(axis=1)] == [
        ("fridge", "kettle", "")[k] for k in owners
    ]
    is_together, is_one = beliefs.together[np.ix_(places, places)] > 0.5, np.equal.outer(owners, owners)
    assert (is_together == is_one)[places[:, None] != places].all()


def test_the_shipped_card_credits_the_traces():
    card = json.loads((kinds.FOLDER / "card.json").read_text())
    assert tuple(card["labels"]) == kinds.KINDS
    assert any("tracebase" in source and "ODbL" in source for source in card["sources"])
