// Alarms past and present, and faults in the signal.

import { noAlarm } from "wattwho/alarm";
import { liveAlarmCard, withEvidence } from "wattwho/banner";
import { fill, h } from "wattwho/dom";
import { faultsCard } from "wattwho/faults";
import { keepFresh, whenChanged } from "wattwho/refresh";

export function alarmsPage(meter, signal) {
  const [alarms, faults] = [h(".column"), h("div")];
  let limit = 4;
  function showMore() {
    limit *= 2;
    again();
  }
  const drawAlarms = whenChanged((shown, more) =>
    fill(
      alarms,
      shown.length ? shown.map(liveAlarmCard) : noAlarm("No e-bike charging has been found"),
      more && h("button.more", { onclick: showMore }, "Show earlier alarms"),
    ),
  );
  const drawFaults = whenChanged((issues) => fill(faults, faultsCard(issues, meter.clock)));

  async function refreshAlarms() {
    const found = await meter.get("alarms", { limit: limit + 1 });
    drawAlarms(await withEvidence(found.sort((a, b) => b.active - a.active).slice(0, limit)), found.length > limit);
  }
  const again = keepFresh(signal, refreshAlarms, { seconds: 15, on: meter.hears("alarm", "notice") });
  keepFresh(signal, async () => drawFaults(await meter.get("quality")), { seconds: 60, on: meter.hears("quality") });
  return [alarms, faults];
}
