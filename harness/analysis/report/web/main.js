// Shows the page, and shows again each part of it that a choice, or a live sweep, has changed.

import { choose, chosenList } from "web/address.js";
import { highlight, showCurves } from "web/curves.js";
import { el, fill, find, folded, toggle } from "web/dom.js";
import { lacksRun, showRun } from "web/run.js";
import { showRunList } from "web/run_list.js";
import { entryName, scopeOf } from "web/scope.js";
import { source } from "web/source.js";
import { showSpending } from "web/spending.js";
import { showLeaderboard, showPairs } from "web/tables.js";
import { showTasks } from "web/tasks.js";

const POLL_MS = 1000;
const NARROWING = ["suite", "entry"];
// Each part, with the choices that it depends on.
const PARTS = [
  [showHeader, NARROWING],
  [showLeaderboard, NARROWING],
  [showPairs, [...NARROWING, "pair"]],
  [showTasks, NARROWING],
  [showRunList, [...NARROWING, "task", "status", "stop", "flag", "search"]],
  [showPlots, NARROWING],
];
const shownFor = new Map();
let data;
let drawings = 0;

function entryChooser({ group, entries, picked }) {
  const buttons = group.board.rows.map(({ entry_id: id }) => {
    const pick = () =>
      choose({ entry: picked.has(id) ? [...picked].filter((other) => other !== id) : [...picked, id] });
    const [lit, unlit] = [() => highlight(id), () => highlight(null)];
    const button = toggle(id, picked.has(id), pick, entryName(entries.get(id)));
    return Object.assign(button, { onmouseenter: lit, onmouseleave: unlit });
  });
  const all = toggle("all", !picked.size, () => choose({ entry: null }), "All entries");
  return (buttons.length > 1 || picked.size > 0) && [all, buttons];
}

function showHeader(scope) {
  document.title = `${data.title}: evaluation report`;
  fill(find("#title"), data.title);
  fill(find("#summary"), data.summary.join(" · "));
  fill(find("#versions"), data.versions.length > 0 && `Run with harness ${data.versions.join(", ")}.`);
  find("#private").hidden = !data.private;
  find("#progress").hidden = !data.progress;
  const { ended, planned, text } = data.progress ?? {};
  fill(find("#progress"), data.progress && [el("progress", { value: ended, max: planned }), text]);
  const tabs = data.groups.map((one) =>
    toggle(one.title, one === scope.group, () => choose({ suite: one.name }), one.title),
  );
  fill(find("#groups"), tabs.length > 1 && tabs);
  for (const legend of ["#entries", "#legend"]) fill(find(legend), entryChooser(scope));
  const settings = data.entries
    .filter(({ id }) => scope.shows(id))
    .map(({ label, settings }) =>
      folded(`Settings of ${label}`, el("pre", {}, JSON.stringify(JSON.parse(settings), null, 2))),
    );
  fill(find("#settings"), settings);
}

async function showPlots(scope = scopeOf(data)) {
  drawings += 1;
  delete document.body.dataset.drawn;
  // Many wide bands would hide the lines.
  const bands = find("#bands");
  if (!bands.dataset.chosen)
    bands.checked = scope.ranking.reduce((sum, row) => sum + row.ci_high - row.ci_low, 0) <= 1;
  await Promise.all([showCurves(scope), showSpending(scope)]);
  drawings -= 1;
  if (!drawings) document.body.dataset.drawn = "true";
}

function warn(text) {
  find("#notice").hidden = !text;
  fill(find("#notice"), text);
}

function show() {
  const scope = scopeOf(data);
  for (const [part, names] of PARTS) {
    const choices = JSON.stringify(names.map(chosenList));
    if (shownFor.get(part) !== choices) part(scope);
    shownFor.set(part, choices);
  }
  warn(lacksRun(scope) && "The link is to a run that is not in this report.");
  return showRun(scope);
}

async function refresh() {
  try {
    const latest = await source.overview();
    if (latest !== data) shownFor.clear();
    data = latest;
    await show();
  } catch (error) {
    if (!source.live) throw error;
    warn(`The viewer cannot show the latest results: ${error.message}`);
  }
  if (source.live) setTimeout(refresh, POLL_MS);
}

function setDark(dark) {
  document.documentElement.classList.toggle("dark", dark);
  find("#theme").ariaPressed = String(dark);
  if (data) showPlots();
}

const prefersDark = matchMedia("screen and (prefers-color-scheme: dark)");
prefersDark.onchange = () => setDark(prefersDark.matches);
setDark(prefersDark.matches);
find("#theme").onclick = ({ target }) => setDark(target.ariaPressed === "false");
find("#all-figures").onchange = () => showLeaderboard(scopeOf(data));
find("#bands").onchange = ({ target }) => {
  target.dataset.chosen = "true";
  showPlots();
};
addEventListener("hashchange", () => data && show());
refresh();
