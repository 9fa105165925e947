from datetime import UTC, date, datetime, timedelta
from itertools import count

import numpy as np
import pytest

from wattwho.news import Day, History, Switch, decide, switches_of
from wattwho.news.history import POWER_KEPT_S, POWER_STEP_S, RECENT_S
from wattwho.records import Appliance, Run
from wattwho.spans import Spans

MINUTE, HOUR, DAY = 60, 3600, 86_400
MONDAY = date(2026, 3, 2)
FRIDGE, FREEZER, WASHER, IRON, NEWCOMER, OTHER, DISHWASHER = APPLIANCES = [
    Appliance(id=1, name="fridge", type="compressor", kind="fridge"),
    Appliance(id=2, name="fridge 2", type="compressor", kind="fridge"),
    Appliance(id=3, name="washing machine", type="motor", kind="washing_machine"),
    Appliance(id=4, name="Iron", type="heater", taught=True),
    Appliance(id=5, name="motor 1", type="motor", provisional=True),
    Appliance(id=6, name="other", type="unknown", kind="other"),
    Appliance(id=7, name="dishwasher", type="heater", kind="dishwasher"),
]
_ids = count(1)


def run(appliance, on_s, length_s, watts):
    return Run(
        id=next(_ids),
        appliance=appliance.name,
        appliance_id=appliance.id,
        type=appliance.type,
        on_s=on_s,
        off_s=on_s + length_s,
        energy_wh=watts * length_s / HOUR,
        power_w=watts,
        phase="A",
    )


def cycles(from_s, to_s, minutes=20, fridge=FRIDGE):
    return [run(fridge, on_s, minutes * MINUTE, 90) for on_s in range(from_s, to_s, HOUR)]


def turns(first, minutes):
    return [(first + number / 2, 1 / 3, 180) for number in range(2 * minutes)]


def spin(first, minutes):
    return [(first - 1, minutes + 1, 30), (first, minutes, 450)]


WASH = [(4, 15, 2000), *turns(0, 35), *spin(37, 3), *turns(42, 15), *spin(59, 3), *turns(64, 15), *spin(81, 9)]
"""Each run's first minute, its minutes and its watts. It heats, rinses twice, and ends after 90 minutes."""


def wash(on_s, stages=WASH, machine=WASHER):
    return [run(machine, on_s + first * MINUTE, minutes * MINUTE, watts) for first, minutes, watts in stages]


def days(always_on_w):
    return [
        Day(
            date=MONDAY + timedelta(number),
            start_s=number * DAY,
            end_s=(number + 1) * DAY,
            energy_wh=10_000,
            always_on_wh=24 * watts,
            appliances_wh={FRIDGE.id: 700, WASHER.id: 900, OTHER.id: 2000},
            cost=3.0,
            always_on_cost=24 * watts * 0.3 / 1000,
        )
        for number, watts in enumerate(always_on_w)
    ]


def power_w(runs, now_s):
    times_s = np.arange(now_s - POWER_KEPT_S, now_s, POWER_STEP_S)
    return sum((each.power_w * ((each.on_s <= times_s) & (times_s < each.off_s)) for each in runs), 0 * times_s + 60)


def follow(switch, times_s, runs=(), days=(), gaps=(), unseen=()):
    """All that is told at these times, from what is known at each. `unseen` runs show only in the home's power."""
    told, told_s = [], {}
    for now_s in times_s:
        known = [
            each if each.off_s <= now_s else Run(**each.to_dict() | {"off_s": None})
            for each in sorted(runs, key=lambda each: each.on_s)
            if now_s - 14 * DAY <= each.on_s <= now_s
        ]
        history = History(
            now_s=now_s,
            watched=Spans(gaps).complement(-DAY, now_s),
            appliances={each.id: each for each in APPLIANCES},
            runs=known,
            long_runs=[each for each in known if (each.off_s or now_s) - each.on_s >= HOUR],
            days=[day for day in days if day.end_s <= now_s],
            recent_runs=[each for each in known if each.on_s >= now_s - RECENT_S],
            power_w=power_w([*runs, *unseen] if switch.topic == "finished" else (), now_s),
            epoch=datetime(2026, 3, 2, tzinfo=UTC).timestamp(),
            zone=UTC,
            currency="£",
        )
        told += decide(history, [switch], told_s)
        told_s = {news.switch: news.time_s for news in told}
    return told


def test_only_the_stopped_fridge_is_on_by_default():
    switches = switches_of(APPLIANCES, {})
    assert [switch for switch, is_on in switches.items() if is_on] == [("stopped", 1), ("stopped", 2)]
    assert [topic for topic, owner in switches if owner == WASHER.id] == ["finished", "too_long"]
    assert not [topic for topic, owner in switches if owner == OTHER.id]


def finishes(runs, machine=WASHER, **more):
    return follow(Switch("finished", machine.id), range(3 * DAY, 3 * DAY + 5 * HOUR, MINUTE), runs, **more)


def washes(*how):
    return [each for day in range(4) for each in wash(day * DAY, *how)]


def is_told_once(told, end_minute):
    return [0 < news.time_s - 3 * DAY - end_minute * MINUTE <= 30 * MINUTE for news in told] == [True]


def test_a_finish_is_told_once_within_half_an_hour():
    (news,) = told = finishes(washes())
    assert is_told_once(told, 90)
    assert news.headline == "washing machine has finished"
    assert news.body == "It started at 00:00 on 05 March, ran for about 1 h 30 min, and used about 752 Wh."


def test_a_wash_goes_on_while_its_drum_is_no_run_of_its_own():
    rinses = wash(3 * DAY, [*turns(42, 15), *turns(64, 15)], NEWCOMER)
    own = [each for each in washes() if each.on_s not in {turn.on_s for turn in rinses}]
    assert is_told_once(finishes(own + rinses), 90)
    assert is_told_once(finishes(own, unseen=rinses), 90)


def test_a_quick_programme_and_one_that_leaves_a_weak_run_on_are_told():
    earlier = [each for each in washes() if each.on_s < 3 * DAY]
    assert is_told_once(finishes(earlier + wash(3 * DAY, [(0, 15, 2000), *turns(0, 22), *spin(24, 6)])), 30)
    assert is_told_once(finishes([*washes(), run(WASHER, 3 * DAY + 89 * MINUTE, 2 * HOUR, 20)]), 90)


def test_a_second_wash_soon_after_the_first_is_told_by_itself():
    first, second = finishes(washes() + wash(3 * DAY + 2 * HOUR))
    assert is_told_once([first], 90)
    assert is_told_once([second], 210)
    assert second.body == first.body.replace("00:00", "02:00")


def test_a_dishwasher_that_has_dried_before_is_not_finished_until_its_last_drain():
    stages = [(0, 70, 70), (5, 15, 2000), (55, 14, 2000), (95, 1, 35)]
    assert is_told_once(finishes(washes(stages, DISHWASHER), DISHWASHER), 96)


@pytest.mark.parametrize("minutes", [2, 4])
def test_a_kettle_that_was_taken_for_the_heater_is_no_wash(minutes):
    assert not finishes([*wash(0), *wash(DAY), run(WASHER, 3 * DAY, minutes * MINUTE, 2000)])


@pytest.mark.parametrize(("gap", "count"), [((90, 100), 0), ((80, 90), 0), ((93, 93.5), 1), ((30, 50), 1)])
def test_a_gap_finishes_nothing(gap, count):
    assert len(finishes(washes(), gaps=[[3 * DAY + minute * MINUTE for minute in gap]])) == count


def test_an_iron_left_on_is_told_of_once_but_not_across_a_gap():
    runs = [run(IRON, day * DAY, 30 * MINUTE, 800) for day in range(5)] + [run(IRON, 5 * DAY, 6 * HOUR, 800)]
    switch, times_s = Switch("too_long", IRON.id), range(0, 6 * DAY, 15 * MINUTE)
    (news,) = follow(switch, times_s, runs)
    assert news.headline == "Iron has been on for 3 h 30 min"
    assert news.body == "It has been on since 00:00 on 07 March. It is usually on for 30 min."
    assert not follow(switch, times_s, runs, gaps=[(5 * DAY + HOUR, 5 * DAY + 4 * HOUR)])
    assert not follow(switch, times_s, runs[3:])


def stops(runs, **more):
    return [news.time_s / HOUR for news in follow(Switch("stopped", FRIDGE.id), range(0, 4 * DAY, HOUR), runs, **more)]


def test_a_stopped_fridge_is_told_of_again_only_after_it_has_worked_again():
    lamp = [run(FRIDGE, on_s, 20, 15) for on_s in range(0, 4 * DAY, 1000)]
    assert stops(cycles(-DAY, 48 * HOUR) + lamp) == [51]
    assert stops(cycles(-DAY, 48 * HOUR) + cycles(60 * HOUR, 61 * HOUR)) == [51]
    assert stops(cycles(-DAY, 48 * HOUR) + cycles(60 * HOUR, 70 * HOUR)) == [51, 73]


def test_a_fridge_that_was_not_watched_has_not_stopped():
    assert not stops(cycles(-DAY, 48 * HOUR) + cycles(62 * HOUR, 4 * DAY), gaps=[(48 * HOUR, 60 * HOUR)])
    assert not stops(cycles(-DAY, 48 * HOUR), gaps=[(48 * HOUR, None)])
    assert stops(cycles(-DAY, 48 * HOUR), gaps=[(48 * HOUR, 60 * HOUR)]) == [64]


def test_cycles_that_went_to_another_fridge_have_not_stopped():
    assert not stops(cycles(-DAY, 48 * HOUR) + cycles(48 * HOUR, 4 * DAY, fridge=FREEZER))
    assert stops(cycles(-DAY, 48 * HOUR) + cycles(-DAY, 4 * DAY, fridge=FREEZER)) == [51]


@pytest.mark.parametrize(("later_s", "watts", "hour"), [(30, 80, 57), (-150, 80, 57), (30, 900, 51), (900, 80, 51)])
def test_a_fridge_whose_current_goes_on_under_another_name_stops_when_that_does(later_s, watts, hour):
    carried_on = run(IRON, 47 * HOUR + 20 * MINUTE + later_s, 6 * HOUR, watts)
    assert stops([*cycles(-DAY, 48 * HOUR), carried_on]) == [hour]


def test_a_fridge_with_long_rests_is_given_longer():
    assert stops(cycles(-DAY, 49 * HOUR)[::3]) == [58]
    assert stops(cycles(-DAY, HOUR) + cycles(12 * HOUR, 48 * HOUR)) == [51]


def test_a_fridge_that_runs_more_is_told_of_once_unless_it_took_anothers_cycles():
    switch, times_s = Switch("runs_more", FRIDGE.id), range(0, 12 * DAY, 6 * HOUR)
    runs = cycles(0, 6 * DAY) + cycles(6 * DAY, 12 * DAY, minutes=40)
    (news,) = follow(switch, times_s, runs)
    assert "1.1 kWh in the 24 hours to 12:00 on 08 March, and usually uses 720 Wh" in news.body
    assert not follow(switch, times_s, runs + cycles(0, 6 * DAY, fridge=FREEZER))
    half_days = [(day * DAY, day * DAY + DAY / 2) for day in range(6)]
    seen = [each for each in cycles(0, 12 * DAY) if each.on_s >= 6 * DAY or each.on_s % DAY >= DAY / 2]
    assert not follow(switch, times_s, seen, gaps=half_days)


def test_a_lasting_rise_of_always_on_is_told_once_with_its_yearly_cost():
    switch, times_s = Switch("always_on"), range(0, 26 * DAY, DAY)
    (news,) = follow(switch, times_s, days=days([80] * 10 + [130] * 15))
    assert (news.time_s / DAY, news.headline) == (13, "always-on power has risen by 50 W")
    assert news.body.endswith("since 12 March, and was 80 W before. That adds 438 kWh, or £131.49, a year.")
    assert len(follow(switch, times_s, days=days([80] * 10 + [130] * 8 + [200] * 7))) == 2
    assert not follow(switch, times_s, days=days([80] * 10 + [130] * 2 + [80] * 13))
    half_days = [(day * DAY, day * DAY + DAY / 2) for day in range(10)]
    assert not follow(switch, times_s, days=days([40] * 10 + [80] * 15), gaps=half_days)


def test_each_week_is_summed_up_on_monday_morning():
    told = follow(Switch("weekly"), range(0, 23 * DAY, 4 * HOUR), days=days([100] * 23), gaps=[(15 * DAY, 17 * DAY)])
    assert [divmod(news.time_s, DAY) for news in told] == [(day, 8 * HOUR) for day in (7, 14, 21)]
    assert told[1].body == (
        "From 09 March to 15 March the home used 70.0 kWh, which cost £21.00. The week before it used 70.0 kWh. "
        "The biggest users: washing machine 6.3 kWh, fridge 4.9 kWh. Always on: 16.8 kWh."
    )
    assert "Only 120 h of the week were measured. The biggest" in told[2].body
