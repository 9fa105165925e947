// Teach: switch it on now.

import { field, form, nameInput, openDialog } from "wattwho/controls";
import { h } from "wattwho/dom";
import { icon } from "wattwho/icons";
import { whenChanged } from "wattwho/refresh";

const STEPS = {
  waiting: ["info.listening", "bolt", (name) => `Switch ${name} on now`, "Leave everything else as it is."],
  settling: ["info.listening", "wave", () => "Something has started", "Keep it running while it settles."],
  taught: ["good", "check", (name) => `Learned ${name}`, "Its starts will carry this name from now on."],
  timed_out: ["warning", "warning", () => "Nothing started", "A load must draw 20 W or more to be seen."],
  failed: ["danger", "warning", () => "That did not work", ""],
};

export function teach(meter) {
  const dialog = openDialog("Teach an appliance");
  const open = new AbortController();
  let listening = false;
  const close = () => dialog.close();
  dialog.addEventListener("close", () => {
    open.abort();
    if (listening) meter.send("teaching", undefined, "DELETE").catch(console.warn);
  });

  const showStep = whenChanged(({ name, state, detail }) => {
    const [classes, picture, title, advice] = STEPS[state];
    listening = state === "waiting" || state === "settling";
    const words = [h("h2", title(name)), h("p.empty", (state !== "taught" && !listening && detail) || advice)];
    const button = h(listening ? "button" : "button.primary", { onclick: close }, listening ? "Cancel" : "Done");
    dialog.display(h(`.step.${classes}`, { role: "status" }, h("span.sign", icon(picture)), words, button));
  });

  async function begin({ name }) {
    await meter.send("teaching", { name });
    meter.watch(open.signal, ({ teaching }) => teaching && showStep(teaching));
  }

  const advice = h("p.empty", "Make sure that it is off. Give it a name, and then switch it on.");
  dialog.display(form([advice, field("Name", nameInput({ placeholder: "Kettle" }))], "Listen for it", begin, close));
}
