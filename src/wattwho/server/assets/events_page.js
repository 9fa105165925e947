// Every event with its pictures, and a way to say whose it really was.

import { ask, field, nameInput } from "wattwho/controls";
import { card, h } from "wattwho/dom";
import { applianceFilter, eventBrowser } from "wattwho/events";
import { whenChanged } from "wattwho/refresh";

const PAGE = 50;
const MOST = 5000;

function correct(meter, event) {
  const others = [...meter.roster.values()].filter(({ id }) => id !== event.appliance_id);
  const name = nameInput();
  const newName = field(
    meter.roster.get(event.appliance_id)?.taught ? "Its name" : `Its name, for every run of ${event.appliance}`,
    name,
  );
  const onchange = () => (name.disabled = newName.hidden = select.value !== "");
  const options = others.map(({ id, name }) => h("option", { value: id }, name));
  const select = h("select", { name: "id", onchange }, h("option", { value: "" }, "None of these"), options);
  const advice = h("p.empty", "The whole run moves, with its energy, and wattwho learns from it.");
  ask("What was this?", [advice, field("Appliance", select), newName], "Save", ({ id, name }) =>
    id
      ? meter.send(`events/${event.id}/correct`, { appliance_id: +id })
      : meter.send(`events/${event.id}/teach`, { name }),
  );
}

export function eventsPage(meter, signal, wantedId) {
  let [wanted, appliance, limit, loaded] = [+wantedId || undefined, null, PAGE, 0];
  const browser = eventBrowser({
    clock: meter.clock,
    shapeOf: async ({ id }) => (await meter.get(`events/${id}`)).shape,
    actions: (event) => h("button.small", { onclick: () => correct(meter, event) }, "Wrong appliance?"),
    onEnd() {
      if (loaded < limit || limit === MOST) return;
      limit = Math.min(2 * limit, MOST);
      again();
    },
  });
  const filter = applianceFilter((id) => {
    [appliance, limit] = [id, PAGE];
    again();
  });
  const offer = whenChanged((appliances) => filter.offer(appliances, appliance));
  function render(events) {
    loaded = events.length;
    offer([...meter.roster.values()].map(({ id, name }) => ({ id, name })));
    browser.show(events, meter.roster, wanted);
    wanted = undefined;
  }
  const list = () => meter.get("events", { appliance_id: appliance, limit });
  const again = meter.show(signal, list, render, { seconds: 60, on: meter.hears("event", "notice") });
  return card("Events", filter, browser.element);
}
