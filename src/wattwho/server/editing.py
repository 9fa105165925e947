"""The routes by which a user teaches, corrects and acknowledges."""

from typing import Annotated

from fastapi import APIRouter, Body

from wattwho.server.parameters import Id, IdField, Json, NameField, Runner, Store

router = APIRouter(prefix="/api/meters/{meter}", tags=["Editing"])


@router.post("/teaching", status_code=202)
def teach_next(runner: Runner, meter: str, name: NameField) -> None:
    """Give this name to the next appliance that starts. The meter's `teaching` tells how it went."""
    runner.teach_next(meter, name)


@router.delete("/teaching", status_code=204)
def cancel_teaching(runner: Runner, meter: str) -> None:
    """Stop waiting for a start."""
    runner.cancel_teaching(meter)


@router.post("/events/{event_id}/teach")
def teach(store: Store, event_id: Id, name: NameField) -> Json:
    """Name the appliance of a past event. A name that exists gains an example."""
    return store.teach(name, event_id).to_dict()


@router.post("/events/{event_id}/correct")
def correct(store: Store, event_id: Id, appliance_id: IdField) -> Json:
    """Give an event's run to another appliance, which learns from it."""
    return store.correct(event_id, appliance_id).to_dict()


@router.post("/appliances/{appliance_id}/rename")
def rename(store: Store, appliance_id: Id, name: NameField) -> Json:
    """Rename an appliance, in its history too."""
    return store.rename(appliance_id, name).to_dict()


@router.post("/appliances/{appliance_id}/merge")
def merge(store: Store, appliance_id: Id, into_id: IdField) -> Json:
    """Make an appliance and its history part of another."""
    return store.merge(appliance_id, into_id).to_dict()


@router.post("/appliances/{appliance_id}/forget")
def forget(store: Store, appliance_id: Id) -> Json:
    """Forget what was taught about an appliance. Its history stays."""
    return store.forget(appliance_id).to_dict()


@router.post("/appliances/{appliance_id}/silence")
def silence(store: Store, appliance_id: Id, silenced: Annotated[bool, Body(embed=True)]) -> Json:
    """Stop this appliance from raising alarms, or let it again."""
    return store.silence(appliance_id, silenced).to_dict()


@router.post("/alarms/{alarm_id}/acknowledge")
def acknowledge(store: Store, alarm_id: Id) -> Json:
    """Mark an alarm as seen. It stays active until the charge ends."""
    return store.acknowledge(alarm_id).to_dict()


@router.post("/alarms/{alarm_id}/not-a-charger")
def not_a_charger(store: Store, alarm_id: Id) -> Json:
    """Withdraw an alarm and silence its appliance."""
    return store.not_a_charger(alarm_id).to_dict()
