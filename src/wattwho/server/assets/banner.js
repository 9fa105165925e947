// Active alarms, at the top of every page.

import { alarmCard, caveat, overduePill, verdict } from "wattwho/alarm";
import { get, send } from "wattwho/api";
import { ask } from "wattwho/controls";
import { fill, h, unfolding } from "wattwho/dom";
import { sentence, watts } from "wattwho/format";
import { icon } from "wattwho/icons";
import { clockOf, meterLink } from "wattwho/meter";
import { keepFresh, refreshAll, whenChanged } from "wattwho/refresh";

const pathOf = ({ meter, id }) => `meters/${meter}/alarms/${id}`;
const act = (alarm, verb) => send(`${pathOf(alarm)}/${verb}`).then(refreshAll);

/** Unacknowledged first, and of those the confirmed. */
export const byUrgency = (a, b) => a.acknowledged - b.acknowledged || (a.confirmed_s == null) - (b.confirmed_s == null);

export const withEvidence = (alarms) => Promise.all(alarms.map((alarm) => get(pathOf(alarm))));

function notACharger(alarm) {
  const warning =
    "This appliance will raise no more alarms, and neither will a charger that is mistaken for it. " +
    "Go and look first. You can undo this under Appliances.";
  ask("Not a charger?", h("p.empty", warning), "It is not a charger", () => act(alarm, "not-a-charger"));
}

function acknowledgeButton(alarm, size = "") {
  if (alarm.acknowledged) return h("span.pill.quiet", "Acknowledged");
  const onclick = () => act(alarm, "acknowledge").catch((error) => alert(error.message));
  return h(`button.primary${size}`, { onclick }, "Acknowledge");
}

export function liveAlarmCard(alarm) {
  const dispute = alarm.state !== "withdrawn" && h("button", { onclick: () => notACharger(alarm) }, "Not a charger");
  const actions = [alarm.active && acknowledgeButton(alarm), dispute];
  // An alarm from a recording that was added to the site can be open and yet not active.
  return alarmCard(alarm, clockOf(alarm.epoch), { actions, over: !alarm.active });
}

/** Alarms a line each, for where there may be many. `labels`, by meter, name their places. */
export function alarmStrips(alarms, labels) {
  const strip = (alarm) => {
    const { title, level } = verdict(alarm);
    const note = `${sentence(alarm.stage)} · ${watts(alarm.power_w)} · since ${clockOf(alarm.epoch).time(alarm.start_s)}`;
    const words = h(
      "span.lines",
      h("b", [labels?.[alarm.meter], title].filter(Boolean).join(": ")),
      h("span.note", note),
    );
    const link = h(
      "a.nameplate",
      { href: meterLink(alarm.meter, "alarms") },
      h("span.sign", icon("ebike_charger")),
      words,
    );
    return h(`.strip.${level}`, link, h(".actions", overduePill(alarm), acknowledgeButton(alarm, ".small")));
  };
  return (
    alarms.length > 0 &&
    h(`section.card.alarm.${verdict(alarms[0]).level}`, unfolding(alarms, strip, 5, "alarms"), caveat())
  );
}

/** A meter's alarms: in full until acknowledged, and then a line each. */
export function banner(meter, signal) {
  const element = h(".column.banner", { role: "alert" });
  const render = whenChanged((fresh, seen) => fill(element, fresh.map(liveAlarmCard), alarmStrips(seen)));
  async function refresh() {
    const alarms = (await meter.get("alarms", { active: true })).sort(byUrgency);
    render(
      await withEvidence(alarms.filter((alarm) => !alarm.acknowledged)),
      alarms.filter((alarm) => alarm.acknowledged),
    );
  }
  keepFresh(signal, refresh, { seconds: 10, on: meter.hears("alarm", "notice") });
  return element;
}
