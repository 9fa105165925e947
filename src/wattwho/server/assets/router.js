// Which page an address shows: #/ for all meters, and #/meters/NAME/PAGE for one.

import { alarmsPage } from "wattwho/alarms_page";
import { appliancesPage } from "wattwho/appliances_page";
import { fill, h } from "wattwho/dom";
import { energyPage } from "wattwho/energy_page";
import { eventsPage } from "wattwho/events_page";
import { icon } from "wattwho/icons";
import { Meter, meterLink } from "wattwho/meter";
import { nowPage } from "wattwho/now_page";
import { overviewPage } from "wattwho/overview_page";
import { whenChanged } from "wattwho/refresh";
import { notice } from "wattwho/states";
import { teach } from "wattwho/teaching";

const PAGES = [
  { path: "", label: "Now", picture: "bolt", build: nowPage, showsAlarms: true },
  { path: "energy", label: "Energy", picture: "bars", build: energyPage },
  { path: "events", label: "Events", picture: "wave", build: eventsPage },
  { path: "appliances", label: "Appliances", picture: "plug", build: appliancesPage },
  { path: "alarms", label: "Alarms", picture: "bell", build: alarmsPage, showsAlarms: true },
];

/** A site with one meter has no overview. */
export function route(meterNames) {
  const [, , name, path = "", argument] = location.hash.split("/");
  const only = meterNames.length === 1 ? meterNames[0] : null;
  return {
    name: meterNames.includes(name) ? name : only,
    page: PAGES.find((page) => page.path === path) ?? PAGES[0],
    argument,
  };
}

function stateNotice(meter, signal) {
  const element = h(".column");
  const draw = whenChanged((live, detail) =>
    fill(element, !live && notice("warning", h("b", "Not watching for chargers. "), detail)),
  );
  meter.watch(signal, ({ state, detail }) => draw(state === "live", detail || "No readings are arriving."));
  return element;
}

/** The navigation and the content of a route. */
export async function view({ name, page, argument }, signal) {
  if (!name) return { content: overviewPage(signal) };
  const meter = await Meter.open(name, signal);
  const tab = (each) =>
    h(
      "a",
      { href: meterLink(name, each.path), "aria-current": each === page && "page" },
      icon(each.picture),
      each.label,
    );
  return {
    navigation: [h("nav", PAGES.map(tab)), h("button.teach", { onclick: () => teach(meter) }, icon("plus"), "Teach")],
    content: [stateNotice(meter, signal), page.build(meter, signal, argument)],
  };
}
