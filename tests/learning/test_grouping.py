"""Grouping, from beliefs that are given."""

import numpy as np
from results import alarm
from run_tables import table_of

from wattwho.learning.charges import are_charges
from wattwho.learning.features import episodes_of
from wattwho.learning.grouping import group_runs
from wattwho.learning.kinds import KINDS, Beliefs
from wattwho.records import CHARGER, CYCLE_POINTS, ChargeCurve


def grouped(runs, kinds, together=(), charges=(), holders=()):
    """Each run is an episode. `kinds` has each one's kind and its probability, and `together` some pairs'."""
    table = table_of(runs)
    episodes = episodes_of(table, table.loads())
    places, beliefs = episodes.of_runs, Beliefs(np.zeros((len(runs), len(KINDS))), np.eye(len(runs)))
    assert sorted(places) == list(range(len(runs)))
    for place, (kind, probability) in zip(places, kinds, strict=True):
        beliefs.kinds[place, [0, KINDS.index(kind)]] = 1 - probability, probability
    for one, other, probability in together:
        beliefs.together[places[one], places[other]] = beliefs.together[places[other], places[one]] = probability
    groups = group_runs(
        table, episodes, beliefs, np.isin(np.arange(len(runs)), charges), np.array(holders or [0] * len(runs))
    )
    return {tuple(group.runs): (group.kind, group.matters) for group in groups if len(group.runs)}


def test_a_machine_s_heater_and_pump_are_one_appliance():
    runs = [(1000, 4000, 80, "inductive", 1), (1500, 900, 2000, "resistive", 0), (9000, 200, 2000, "resistive", 0)]
    found = grouped(runs, [("dishwasher", 0.7), ("dishwasher", 0.9), ("kettle", 0.9)])
    assert found == {(0, 1): ("dishwasher", True), (2,): ("kettle", True)}


def test_one_likely_pair_does_not_join_two_appliances():
    runs = [(9000 * k, 200, 1500, "resistive", 0) for k in range(4)]
    found = grouped(runs, [("", 1)] * 4, [(0, 1, 0.9), (2, 3, 0.9), (1, 2, 0.8)])
    assert found.keys() == {(0, 1), (2, 3)}


def test_a_kettle_does_not_join_a_machine_whose_heater_is_like_it():
    runs = [(1500, 900, 2000, "resistive", 0), (9000, 200, 2000, "resistive", 0)]
    found = grouped(runs, [("dishwasher", 0.95), ("kettle", 0.95)], [(0, 1, 0.8)])
    assert found == {(0,): ("dishwasher", True), (1,): ("kettle", True)}


def test_a_home_has_one_kettle_and_may_have_two_fridges():
    runs = [(0, 200, 2000, "resistive", 0), (9000, 400, 1200, "resistive", 0)]
    runs += [(0, 30_000, 70, "inductive", 1), (0, 30_000, 120, "inductive", 2)]
    found = grouped(runs, [("kettle", 0.95), ("kettle", 0.6), ("fridge", 0.9), ("fridge", 0.9)])
    assert [found[k,][0] for k in range(4)] == ["kettle", "", "fridge", "fridge"]


def test_only_an_alarm_makes_a_charger_and_small_change_gets_no_row():
    runs = [(0, 9000, 100, "pulsed", 1), (20_000, 9000, 60, "pulsed", 2), (40_000, 600, 30, "pulsed", 3)]
    assert grouped(runs, [("", 1)] * 3, charges=[0]) == {(0,): (CHARGER, True), (1,): ("", True), (2,): ("", False)}


def test_a_charge_has_a_row_of_its_own_though_a_larger_supply_was_learnt_as_the_same_load():
    runs = [(0, 9000, 100, "pulsed", 1), (20_000, 40_000, 100, "pulsed", 1)]
    assert grouped(runs, [("", 1)] * 2, charges=[0]) == {(0,): (CHARGER, True), (1,): ("", True)}


def test_a_charge_s_run_is_the_one_that_shares_its_energy_and_shape_and_not_the_nearest_start():
    sine = np.sin(np.arange(CYCLE_POINTS) * 2 * np.pi / CYCLE_POINTS)
    curve = ChargeCurve(325 * sine, sine, np.array([1000, 4000, 13_000]), np.array([260, 260, 15]))
    turn, whole, motor = (
        (1001, 4, 260, "resistive", 0),
        (1100, 12_000, 140, "resistive", 1),
        (1000, 12_000, 168, "inductive", 2),
    )
    alarms = [alarm(1, 1000, 13_000, curve=curve, phase="A")]
    assert are_charges(table_of([turn, whole, motor]), alarms).tolist() == [False, True, False]
    assert not are_charges(table_of([turn, motor]), alarms).any()


def test_loads_that_are_in_doubt_stay_with_their_established_appliance():
    runs, kinds = [(0, 9000, 100, "resistive", 1), (20_000, 9000, 45, "resistive", 2)], [("", 1)] * 2
    assert grouped(runs, kinds, [(0, 1, 0.3)]).keys() == {(0,), (1,)}
    assert grouped(runs, kinds, [(0, 1, 0.3)], holders=[7, 7]).keys() == {(0, 1)}
    assert grouped(runs, kinds, [(0, 1, 0.02)], holders=[7, 7]).keys() == {(0,), (1,)}
