// The dashboard's frame: signing in, the header, and what concerns the whole site.

import { get, hasToken, session, signIn, signOut } from "wattwho/api";
import { alarmStrips, byUrgency } from "wattwho/banner";
import { field, form } from "wattwho/controls";
import { fill, h } from "wattwho/dom";
import { icon } from "wattwho/icons";
import { data } from "wattwho/page";
import { followStream, keepFresh, refreshAll, whenChanged } from "wattwho/refresh";
import { route, view } from "wattwho/router";
import { notice } from "wattwho/states";

const main = document.body.appendChild(h("main"));
const brand = () => h("a.brand", { href: "#/" }, icon("bolt"), h("span", "wattwho"));
let visit = new AbortController();

function showSignIn() {
  visit.abort();
  document.title = "wattwho";
  document.querySelector("dialog")?.close();
  async function enter({ token }) {
    if (!(await signIn(token))) throw new Error("That is not this site's token.");
    showSite();
  }
  const advice = h("p.empty", "Open the link that wattwho serve printed, or paste what this prints:");
  const input = h("input", { name: "token", type: "password", required: true, autocomplete: "current-password" });
  fill(main, h(".card.column.sign-in", brand(), form([advice, h("code", "wattwho token --site DIR"), field("Token", input)], "Sign in", enter)));
  input.focus();
}

function showSite() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [place, navigation, away, problems, alarms, content] = [".place", ".navigation", ...Array(4).fill(".column")].map((each) => h(each));
  const footer = h("footer.note", `wattwho ${data.version} · `, h("button.link", { onclick: signOut }, "Sign out"));
  fill(main, h("header.top", brand(), place, navigation), away, alarms, problems, content, footer);
  let [site, here, page] = [];

  const drawProblems = whenChanged((list) => fill(problems, list.map((problem) => notice("warning", problem))));
  const drawAlarms = whenChanged((list) => fill(alarms, alarmStrips(list, (meter) => meter !== here.name && site.meters[meter])));
  function drawSite() {
    const fresh = site.alarms.filter(({ acknowledged }) => !acknowledged);
    document.title = `${fresh.length ? "⚠ E-bike alarm · " : ""}${site.meters[here.name] ?? site.name} · wattwho`;
    // Other meters break in only with a new alarm. A meter's own trouble is told on its tile and its pages.
    const belongs = (alarm) => !here.name || (alarm.meter === here.name ? !here.page.showsAlarms : !alarm.acknowledged);
    drawAlarms(site.alarms.filter(belongs).sort(byUrgency));
    drawProblems(site.problems.filter((problem) => !Object.hasOwn(site.meters, problem.split(": ")[0])));
  }

  async function navigate() {
    if (!site) return;
    page?.abort();
    const opening = (page = new AbortController());
    const names = Object.keys(site.meters);
    here = route(names);
    const shown = await view(here, opening.signal);
    if (opening.signal.aborted) return;
    const many = names.length > 1;
    const back = many && here.name && h("a", { href: "#/", "aria-label": "All meters" }, icon("back"));
    const title = h("h1.name", many && here.name ? site.meters[here.name] : site.name);
    fill(place, back, title, site.simulated && h("span.pill.info", "Simulated"));
    fill(navigation, shown.navigation);
    fill(content, shown.content);
    scrollTo(0, 0);
    opening.shown = true;
    drawSite();
  }

  async function refresh() {
    try {
      site = await get("site");
      if (!page?.shown) await navigate();
      drawSite();
      if (away.hasChildNodes()) refreshAll();
      fill(away);
    } catch (error) {
      if (signal.aborted) return;
      document.title = "Not connected · wattwho";
      fill(away, notice("danger", h("b", "Not connected. "), "What you see is out of date, and no alarm can appear here."));
      throw error;
    } finally {
      main.classList.toggle("stale", away.hasChildNodes());
    }
  }

  signal.addEventListener("abort", () => page?.abort());
  addEventListener("hashchange", () => navigate().catch(refreshAll), { signal });
  keepFresh(signal, refresh, { seconds: 3, unseen: true, on: ({ record }) => record === "alarm" || record === "notice" });
  followStream(signal);
}

/** A link brings its token after the #, which no server or proxy is sent. It leaves the address bar at once. */
async function start() {
  const token = location.hash.match(/^#token=(.+)/)?.[1];
  if (token) {
    history.replaceState(null, "", "#/");
    await signIn(decodeURIComponent(token));
  }
  (hasToken() ? showSite : showSignIn)();
}

session.addEventListener("refused", showSignIn);
addEventListener("hashchange", () => location.hash.startsWith("#token=") && start());
start();
