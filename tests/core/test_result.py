"""Appliances and uses, from hand-built records."""

from dataclasses import replace

import pytest
from results import alarm, result_of, small_result, usage, use

from wattwho.records import Appliance, Event, QualityIssue, Run, Withdrawal


def run(run_id, on_s, off_s, energy_wh, appliance_id=1, power_w=150.0):
    named = {"appliance": "first guess", "type": "motor", "phase": "A", "appliance_id": appliance_id}
    return Run(id=run_id, on_s=on_s, off_s=off_s, energy_wh=energy_wh, power_w=power_w, **named)


def appliance(kind, appliance_id=1, **more):
    return Appliance(id=appliance_id, name=more.pop("name", kind), type="motor", kind=kind, **more)


def uses(kind, *runs):
    result = result_of([appliance(kind), *runs], 86_400)
    return [(each.id, each.on_s, each.off_s, each.energy_wh, each.runs) for each in result.uses]


def test_a_programme_is_one_use_across_its_pauses():
    pump, heater, rinse = run(7, 0, 3000, 80), run(8, 100, 1000, 500), run(9, 4700, 5000, 20)

    assert uses("dishwasher", rinse, heater, pump, run(10, 7500, 9000, 300)) == [
        (7, 0, 5000, 600, 3),
        (10, 7500, 9000, 300, 1),
    ]


def test_a_programme_ends_when_it_stops_working_though_it_stands_by():
    heater, drain, standby = run(1, 0, 1000, 500), run(2, 1900, 1920, 0.2, power_w=36), run(3, 50, 3650, 20, power_w=20)

    assert uses("dishwasher", heater, standby) == [(1, 0, 1000, 520, 2)]
    assert uses("dishwasher", heater, standby, drain) == [(1, 0, 1900, 520.2, 3)]


def test_a_stray_run_is_no_programme_but_one_that_has_just_begun_is():
    assert uses("washing_machine", run(1, 0, 60, 2), run(2, 9000, None, 2)) == [(2, 9000, None, 2, 1)]


@pytest.mark.parametrize(("kind", "count"), [("fridge", 3), ("microwave", 2), (None, 2), ("dryer", 1), ("other", 0)])
def test_the_longest_pause_depends_on_the_kind(kind, count):
    assert len(uses(kind, run(1, 0, 600, 50), run(2, 800, 1000, 50), run(3, 2000, 2500, 50))) == count


def test_runs_and_events_follow_renames_and_merges():
    records = [
        *use(1, 1, "heater 1", "heater", 0.0, 600.0, 1800.0),
        *use(2, 2, "motor 1", "motor", 300.0, 900.0, 120.0),
        appliance(None, 1, name="heater 1", merged_into=2),
        appliance(None, 2, name="motor 1", merged_into=3),
        appliance("dishwasher", 3),
    ]

    result = result_of(records, 1000.0).to_dict()

    assert {(each["appliance_id"], each["appliance"]) for each in result["runs"] + result["events"]} == {
        (3, "dishwasher")
    }
    (row,) = result["appliances"]
    assert (row["id"], row["name"], row["kind"], row["energy_wh"]) == (3, "dishwasher", "dishwasher", 320)
    assert (row["uses"], row["runs"], row["time_on_s"]) == (1, 2, 900)
    assert [(each["appliance"], each["on_s"], each["off_s"]) for each in result["uses"]] == [("dishwasher", 0, 900)]


def test_an_event_that_is_sent_again_keeps_its_shape():
    records = list(use(1, 1, "heater 1", "heater", 0.0, 600.0, 1800.0))
    first = next(record for record in records if isinstance(record, Event))

    again = result_of([*records, replace(first, appliance_id=2, shape=None)], 1000.0).events[0]

    assert (again.appliance_id, again.shape) == (2, first.shape)


def test_a_withdrawn_run_takes_its_events_with_it_and_leaves_its_alarm():
    records = [
        *use(1, 1, "heater 1", "heater", 0.0, 600.0, 1800.0),
        *use(2, 1, "heater 1", "heater", 700.0, 800.0, 1800.0),
        alarm(1, 0.0, 600.0, run_id=1),
        Withdrawal(of="run", id=1),
        Withdrawal(of="event", id=5),
    ]

    result = result_of(records, 1000.0)

    assert ([each.id for each in result.runs], [each.id for each in result.events]) == ([2], [4])
    assert [each.run_id for each in result.alarms] == [None]


def test_power_is_the_mean_over_the_time_that_was_measured():
    gaps = [QualityIssue(id=k, kind="gap", start_s=100.0, end_s=400.0, phase="AB"[k], detail="") for k in (0, 1)]
    cut = run(1, -5000.0, 1300.0, 400 * 700 / 3600)

    (total,) = result_of([cut, *gaps, usage(0, 100, {1: 400}), usage(400, 1000, {1: 400})], 1000.0).totals

    assert (total.time_on_s, total.power_w) == pytest.approx((700, 400))


def test_every_table_has_the_same_columns_when_empty():
    empty, full = result_of([], 0.0).tables(), small_result().tables()

    assert {name: table.schema for name, table in empty.items()} == {name: table.schema for name, table in full.items()}
    assert full["appliances"]["energy_wh"].to_list() == [60, 50]
