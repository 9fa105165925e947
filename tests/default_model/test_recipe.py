"""The recipe and its study, very small."""

import numpy as np
import pytest
from needs import shared

from wattwho.simulation import simulate_home
from wattwho.training.default import accuracy, train_default
from wattwho.training.default.held_out import Study, whole_starts


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return Study(shared("corpus"), tmp_path_factory.mktemp("study"), lessons=60, scenes=1)


def test_it_learns_from_circuit_models_alone(tmp_path):
    model = train_default(tmp_path, None, device="cpu", quick=True)
    starts = whole_starts(simulate_home(0))
    assert np.mean([model.classify(start.view).type == start.type for start in starts]) > 0.5
    assert model.card.command == "wattwho train --recipe default --seed 0 --quick --out DIR"
    assert len(model.card.sources) == 1


def test_leaving_a_site_out_leaves_none_of_its_appliances(study):
    assert study.sites == ["bologna", "hfhad", "ufsm"]
    for site in study.sites:
        from_there = np.char.startswith(study.lessons.appliance, site)
        assert from_there.any()
        assert (study.lessons.site[from_there] == site).all()


def test_folds_share_no_recording_and_split_bologna_by_batch(study):
    folds = [study.fold(number) for number in range(3)]
    assert sum(map(len, folds)) == len({id(take) for fold in folds for take in fold}) == len(study.household)
    assert [len({take.batch for take in fold if take.site == "bologna"}) for fold in folds] == [1, 1, 1]


def test_the_study_scores_a_site_with_a_model_that_left_it_out(study, monkeypatch):
    monkeypatch.setattr(Study, "sites", ["hfhad"])
    site, pooled = accuracy.unseen_sites(study)
    assert (site["scenes"], pooled["starts"]) == ("hfhad", site["starts"])
    assert site["event_f1"] > 0.9
    assert [path.name for path in study.folder.glob("without-*")] == ["without-hfhad"]
