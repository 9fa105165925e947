// Energy and cost over days, and whose they were.

import { choice } from "wattwho/controls";
import { daysChart, daysInABar, longDay, money } from "wattwho/days";
import { card, fill, h, tile } from "wattwho/dom";
import { count, percent, sum, wattHours } from "wattwho/format";
import { ALWAYS_ON, UNASSIGNED, owner, typeLabel } from "wattwho/roster";
import { shareRows } from "wattwho/shares";

const PERIODS = { "7 days": 7, "30 days": 30, "90 days": 90, Year: 364 };

function summary(days) {
  const energy = sum(days.energy_wh);
  const measured = days.energy_wh.filter(Boolean).length;
  const aDay = (amount) => amount / (measured || 1);
  const most = days.energy_wh.indexOf(Math.max(...days.energy_wh));
  const price = (amount) => money(amount, days.currency);
  const generated = -sum(days.unassigned_wh);
  // With solar panels the meter's figure is far below what the appliances add up to.
  const net = generated > 0.1 * Math.abs(energy) ? `, net of about ${wattHours(generated)} generated` : "";
  return [
    tile("Energy", wattHours(energy), `over ${count(measured, "day")} with readings${net}`),
    days.cost
      ? tile("Cost", price(sum(days.cost)), `${price(aDay(sum(days.cost)))} a day`)
      : tile("Cost", "–", "Set a tariff in site.toml"),
    tile("A day", wattHours(aDay(energy)), measured > 0 && `most on ${longDay(days.days[most])}`),
    tile(
      "Always on",
      wattHours(sum(days.always_on_wh)),
      energy > 0 && `${percent(sum(days.always_on_wh) / energy)} of the energy`,
    ),
  ];
}

function users(days, roster) {
  const appliances = days.appliances.map(({ id, name, type, energy_wh, cost }) => ({
    ...owner(roster, { appliance_id: id, appliance: name, type }),
    amount: sum(energy_wh),
    note: typeLabel(type) + (cost ? ` · ${money(sum(cost), days.currency)}` : ""),
  }));
  return [
    ...appliances,
    { ...ALWAYS_ON, note: "What never switches off", amount: sum(days.always_on_wh) },
    { ...UNASSIGNED, note: "What no appliance explains", amount: sum(days.unassigned_wh) },
  ].sort((a, b) => b.amount - a.amount);
}

export function energyPage(meter, signal) {
  const [tiles, title, chart, shares] = [h(".tiles"), h("span"), daysChart(), h("div")];
  const period = choice("period", PERIODS, () => again());
  function render(days) {
    fill(tiles, summary(days));
    fill(title, daysInABar(days.days.length) > 1 ? "Energy by week" : "Energy by day");
    chart.show(days, meter.roster);
    fill(shares, shareRows(users(days, meter.roster), wattHours));
  }
  const ask = () => meter.days(period.value);
  const again = meter.show(signal, ask, render, { seconds: 60, on: meter.hears("notice") });
  return [tiles, card(title, period, chart.element), card("Who used it", null, shares)];
}
