import json
import runpy

import numpy as np
import pytest
from needs import shared
from typer.testing import CliRunner

from wattwho.cli.app import app
from wattwho.errors import InputError
from wattwho.evaluation import score_days
from wattwho.evaluation.homes import result_of
from wattwho.simulation import household_day


def true(kind, on_min, off_min, watts):
    use = {"on_s": 60 * on_min, "off_s": 60 * off_min, "start_w": watts, "energy_wh": watts * (off_min - on_min) / 60}
    wh = [watts / 60 * (on_min <= minute < off_min) for minute in range(1440)]
    return {"name": kind, "kind": kind, "uses": [use], "wh_by_minute": wh}


def run(name, on_min, off_min, energy_wh):
    return {"appliance": name, "on_s": 60 * on_min, "off_s": off_min and 60 * off_min, "energy_wh": energy_wh}


def alarm(start_s, confirmed_s):
    return {"start_s": start_s, "raised_s": start_s + 5, "confirmed_s": confirmed_s}


TRUTH = {
    "duration_s": 86_400,
    "energy_wh": 2500,
    "always_on_wh": 1000,
    "appliances": [
        true("dishwasher", 60, 120, 1000),
        true("kettle", 300, 303, 2000),
        true("ebike_charger", 600, 720, 200),
    ],
}
RESULT = {
    "always_on_wh": 1100,
    "unassigned_wh": -50,
    "runs": [run("a", 60, 120, 1000), run("b", 300, 303, 50), run("c", 600, 720, 400), run("d", 1380, None, 50)],
    "appliances": [{"name": "a", "kind": "dishwasher"}, {"name": "b", "kind": "microwave"}],
    "uses": [run("a", 65, 120, 900), run("a", 200, 260, 100)],
    "alarms": [alarm(36_002, 36_200), alarm(37_000, 37_100), alarm(500, None)],
}


def test_each_figure_of_a_day_worked_by_hand():
    assert score_days([(TRUTH, RESULT)]) == {
        "days": 1, "charges": 1, "energy_f1": 0.967, "found": 0.667, "rows": 1.333, "always_on_error": 0.1,
        "unassigned": 0.02, "kind_recall": 0.5, "kind_precision": 0.5, "programme_f1": 0.667, "charges_10_min": 1,
        "charges_found": 1, "false_confirmed": 1, "false_raised": 2,
        "f1_by_kind": {"dishwasher": 1, "ebike_charger": 1, "kettle": 0.67},
    }  # fmt: skip


def test_an_empty_result_and_an_empty_home_are_scored():
    nothing = RESULT | {"runs": [], "uses": [], "alarms": [], "appliances": []}
    figures = score_days([(TRUTH, nothing)])
    assert (figures["energy_f1"], figures["charges_found"], figures["kind_precision"]) == (0, 0, None)
    assert score_days([(TRUTH | {"appliances": []}, nothing)])["energy_f1"] is None


def garbled(truth, rng):
    """A result made from the truth, with every sort of mistake."""
    runs = [
        each
        | {
            "appliance": each["appliance"] + "'" * (rng.random() < 0.2),
            "energy_wh": each["energy_wh"] * rng.normal(1, 0.3),
        }
        for each in truth["runs"]
    ]
    kinds = [each["kind"] for each in truth["appliances"]]
    appliances = [a | {"kind": rng.choice(kinds) if rng.random() < 0.3 else a["kind"]} for a in truth["appliances"]]
    uses = [
        u | {"appliance": a["name"], "on_s": u["on_s"] - rng.exponential(900)} for a in appliances for u in a["uses"]
    ]
    starts_s = [run["on_s"] + rng.normal(100, 300) for run in 2 * runs if run["type"] == "ebike_charger"]
    alarms = [alarm(start_s, rng.choice([None, start_s + 200, start_s + 700])) for start_s in starts_s]
    return RESULT | {"runs": runs, "appliances": appliances, "uses": uses, "alarms": alarms}


def test_the_figures_agree_with_the_reference_scorer():
    reference = runpy.run_path(str(shared("days/score.py")))["score"]
    truths = [household_day(seed, 43_200, 1000, charges=4, start_hour=9).truth() for seed in range(2)]
    for seed in range(5):
        pairs = [(truth, garbled(truth, np.random.default_rng(seed))) for truth in truths]
        assert score_days(pairs) == reference(pairs)
    assert score_days([(TRUTH, RESULT)]) == reference([(TRUTH, RESULT)])


def test_a_whole_lived_day():
    """A hard home: it has three fridges, and one day is a short past."""
    home = household_day(100_000, rate=1600)
    result = result_of(home)
    truth = home.truth()
    figures = score_days([(truth, result.to_dict())])
    assert result.energy_wh == pytest.approx(truth["energy_wh"], rel=0.005)
    assert figures["energy_f1"] > 0.6
    assert figures["found"] > 0.25
    assert figures["rows"] < 1.6
    assert figures["unassigned"] < 0.06
    assert figures["charges_10_min"] == 1


def test_learning_can_find_a_load_before_the_tracker_has_seen_any_start():
    result = result_of(household_day(100_031, 4500, 1600, solar=True))
    assert result.runs
    assert sum(run.energy_wh for run in result.runs) < result.energy_wh


def test_a_dryer_s_stop_at_night_is_not_taken_for_sunshine():
    result = result_of(household_day(100_031, 30 * 3600, 1600, solar=True))
    assert max(run.energy_wh for run in result.runs) < 5000


def test_a_three_phase_heat_pump_is_not_three_chargers():
    home = household_day(100_030, 2 * 3600, 1600, phases=3, charges=0)
    assert "heat_pump" in [each.kind for each in home.appliances]
    assert not [alarm for alarm in result_of(home).alarms if alarm.confirmed_s]


def test_clouds_over_a_distorting_inverter_make_no_large_appliance():
    home = household_day(100_003, 50_000, 1600, solar=True)
    used_wh = home.truth()["energy_wh"] + home.truth()["generated_wh"]
    assert sum(run.energy_wh for run in result_of(home).runs) < 2 * used_wh


def wattwho(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_a_folder_of_written_homes_scores_as_the_homes_do(tmp_path):
    wattwho("simulate", tmp_path / "home.wav", "--seconds", 3000, "--rate", 1600, "--phases", 3, "--seed", 2)
    home = household_day(2, 3000, 1600, phases=3)
    expected = score_days([(home.truth(), result_of(home).to_dict())])
    figures = json.loads(wattwho("score", tmp_path, "--json"))
    assert 0 < figures["energy_f1"] == pytest.approx(expected["energy_f1"], abs=0.01)
    assert f"{figures['energy_f1']:.3f}" in wattwho("score", tmp_path / "home.wav")


@pytest.mark.parametrize(
    ("truth", "cause"),
    [
        (None, "no recording with a truth"),
        ("{", "not JSON"),
        (json.dumps({"duration_s": 2, "energy_wh": 1, "runs": []}), "not the truth of lived days"),
        (json.dumps(TRUTH | {"duration_s": 2}), "wh_by_minute"),
        (json.dumps(TRUTH), "belong together"),
    ],
    ids=["none", "broken", "a scene's", "too long", "another's"],
)
def test_a_wrong_truth_is_refused(tmp_path, truth, cause):
    wattwho("simulate", tmp_path / "home.wav", "--seconds", 2)
    (tmp_path / "home.truth.json").unlink()
    if truth:
        (tmp_path / "home.truth.json").write_text(truth)
    with pytest.raises(InputError, match=cause):
        wattwho("score", tmp_path)
