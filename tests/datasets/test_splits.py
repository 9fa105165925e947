import pytest

from wattwho.datasets import Dataset, LabelledRecording, group_of, leave_one_out, split
from wattwho.errors import InputError


def dataset(sites, types, takes=4):
    return Dataset(
        LabelledRecording(
            name=f"{site}/{kind}/{take}",
            origin="",
            site=site,
            appliance=f"the {kind}",
            type=kind,
            batch=f"day {take // 2}",
            loader=None,
        )
        for site in sites
        for kind in types
        for take in range(takes)
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("by", ["appliance", "site", "batch", "take"])
def test_no_group_is_in_two_parts_and_every_type_is_in_all(by, seed):
    whole = dataset("abcdefghij", ["heater", "motor", "electronics"])
    parts = split(whole, by, seed=seed)
    groups = [{group_of(each, by) for each in part} for part in parts]
    assert sum(map(len, groups)) == len(set.union(*groups))
    assert [dict(part.types) for part in parts] == [dict.fromkeys(whole.types, count) for count in (24, 8, 8)]


def test_the_seed_decides_and_the_order_does_not():
    whole = dataset("abcdefghij", ["heater", "motor"])
    assert set(split(whole).test) == set(split(whole[::-1]).test) != set(split(whole, seed=1).test)


def test_the_only_appliance_of_a_type_is_trained_on():
    whole = Dataset([*dataset("ab", ["heater"]), *dataset("a", ["motor"])])
    train, validation, test = split(whole)
    assert (train.types, validation.types, test.types) == ({"heater": 4, "motor": 4}, {}, {"heater": 4})


def test_a_split_with_nothing_to_test_is_refused():
    with pytest.raises(InputError, match="No appliance can be held out"):
        split(dataset("a", ["heater", "motor"]))


def test_each_site_is_left_out_in_turn():
    folds = [(name, rest.sites, held.sites) for name, rest, held in leave_one_out(dataset("abc", ["heater"]))]
    assert folds == [("a", ["b", "c"], ["a"]), ("b", ["a", "c"], ["b"]), ("c", ["a", "b"], ["c"])]
