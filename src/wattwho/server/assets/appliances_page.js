// The appliances found so far: rename, merge, forget and silence.

import { ask, field, nameInput } from "wattwho/controls";
import { card, empty, fill, h } from "wattwho/dom";
import { count, wattHours } from "wattwho/format";
import { whenChanged } from "wattwho/refresh";
import { nameplate, typeLabel } from "wattwho/roster";

function edits(meter, appliance) {
  const edit = (verb, body) => meter.send(`appliances/${appliance.id}/${verb}`, body);
  const others = [...meter.roster.values()].filter(({ id }) => id !== appliance.id);
  const advice = (text) => h("p.empty", text);

  function rename() {
    const name = nameInput({ value: appliance.name, onfocus: ({ target }) => target.select() });
    ask("Rename", [advice("Its history takes the new name too."), field("Name", name)], "Rename", (values) =>
      edit("rename", values),
    );
  }
  function merge() {
    const alike = others.sort((a, b) => (b.type === appliance.type) - (a.type === appliance.type));
    const select = h(
      "select",
      { name: "id" },
      alike.map(({ id, name }) => h("option", { value: id }, name)),
    );
    const fields = [advice("For one appliance that was taken for two. This cannot be undone."), field("Into", select)];
    ask(`Merge ${appliance.name}`, fields, "Merge", ({ id }) => edit("merge", { into_id: +id }));
  }
  const forget = () =>
    ask(`Forget ${appliance.name}?`, advice("What you taught goes. The history stays."), "Forget", () =>
      edit("forget"),
    );
  const unsilence = () =>
    ask(`Watch ${appliance.name} again?`, advice("It may raise e-bike alarms again."), "Allow alarms", () =>
      edit("silence", { silenced: false }),
    );

  const button = (label, onclick) => h("button.small", { onclick, "aria-label": `${label} ${appliance.name}` }, label);
  return h(
    ".actions",
    appliance.silenced && [h("span.pill.warning", "Silenced"), button("Allow alarms", unsilence)],
    appliance.taught && button("Forget", forget),
    others.length > 0 && button("Merge", merge),
    button("Rename", rename),
  );
}

export function appliancesPage(meter, signal) {
  const list = h("div");
  function row(appliance) {
    const seen = appliance.last_seen && `last started ${meter.clock.time(appliance.last_seen - meter.clock.origin)}`;
    const note = [typeLabel(appliance.type), count(appliance.runs, "run"), seen].filter(Boolean).join(" · ");
    return h(".appliance", nameplate(appliance, note), h("b", wattHours(appliance.energy_wh)), edits(meter, appliance));
  }
  const none = "None yet. Each appliance appears here once it has switched on.";
  const draw = whenChanged((appliances) => fill(list, appliances.length ? appliances.map(row) : empty(none)));
  const render = () => draw([...meter.roster.values()].sort((a, b) => b.energy_wh - a.energy_wh));
  meter.addEventListener("roster", render, { signal });
  render();
  return card("Appliances", h("span.note", "Energy since monitoring began"), list);
}
