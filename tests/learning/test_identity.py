"""A list of appliances that converges."""

from dataclasses import replace

import numpy as np

from wattwho.learning.grouping import Group
from wattwho.learning.identity import Standing, place_groups, successors
from wattwho.learning.past import PastRun
from wattwho.recognition.roster import Roster
from wattwho.records import Run
from wattwho.tracking.outputs import Track


def lamp(roster, power_w):
    appliance = roster.found("filament_lamp")
    return roster.put(replace(appliance, loads=((power_w, *[0.0] * 13, 230.0, 0.0),))).id


def test_a_silent_row_joins_the_one_that_took_its_load_unless_a_user_named_either():
    roster = Roster()
    silent, unlike, named, in_use = (lamp(roster, power_w) for power_w in (45, 300, 46, 44))
    roster.rename(named, "desk lamp")
    assert successors(roster, {in_use}, {silent, unlike, named}) == {silent: in_use}
    assert successors(roster, {named}, {silent, unlike}) == {}


def test_a_last_drain_stays_with_its_machine_when_a_search_has_no_room_to_read_it():
    roster = Roster()
    machine, light = roster.put(replace(roster.found("motor"), kind="dishwasher")).id, lamp(roster, 25)
    run = Run(
        id=1, appliance="", type="motor", on_s=900, off_s=960, energy_wh=0.4, power_w=25, phase="A", appliance_id=0
    )
    track = Track(run=run, circuit="inductive", signature=np.zeros(14), example=(), sigma_w=0)
    unread, standing = Group("", np.arange(2), False, False, is_read=False), Standing(set(), set(), set(), True, 0)
    placed = place_groups([unread], [PastRun(track, machine), PastRun(track, light)], roster, standing)
    assert [roster[each].kind for each in placed] == ["dishwasher", "other"]
