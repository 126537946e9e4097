// The part of the results that the reader has narrowed the page to, and how each entry looks.

import { chosen, chosenList } from "web/address.js";
import { el } from "web/dom.js";

// Each reads on white and on the dark ground. Neighbours in rank are far apart in hue.
// biome-ignore format: a palette reads best as a block
export const PALETTE = [
  "#3574dc", "#e07b1a", "#13917a", "#d2448a", "#8563d6", "#9a7b1c", "#35aadb", "#7b8594", "#d93a32", "#62a82b",
  "#b04fc0", "#c4a400", "#1f7d9e", "#ee8577", "#2fbf8f", "#a85a3c", "#8fa0f0", "#66802f", "#e08ad0", "#a8476a",
];
const DASHES = ["solid", "dash", "dot", "dashdot"];
const ENTRIES_PER_DASH = 7;

function looks(place) {
  // Beyond the palette, hues go round by the golden angle.
  const channel = (phase) => Math.round(135 + 80 * Math.cos(2.4 * place + 2.1 * phase)).toString(16);
  const color = PALETTE[place] ?? `#${[0, 1, 2].map(channel).join("")}`;
  return { color, dash: DASHES[Math.floor(place / ENTRIES_PER_DASH) % DASHES.length] };
}

// An entry keeps its looks while a live sweep reorders the ranks.
const places = new Map();

export function scopeOf(data) {
  for (const { id } of data.entries) places.set(id, places.get(id) ?? places.size);
  const entries = new Map(data.entries.map((one) => [one.id, { ...one, ...looks(places.get(one.id)) }]));
  const group = data.groups.find((one) => one.name === chosen("suite")) ?? data.groups[0];
  const picked = new Set(chosenList("entry").filter((id) => entries.has(id)));
  const shows = (id) => !picked.size || picked.has(id);
  const inGroup = new Set(group.tasks);
  const tasks = data.tasks.filter((task) => !group.tasks || inGroup.has(task.id));
  const ranking = group.board.rows.filter((row) => shows(row.entry_id));
  const runsByTask = Map.groupBy(data.runs, (run) => run.task);
  const runsOf = (task, entry) => runsByTask.get(task).filter((run) => run.entry === entry);
  return { data, entries, group, picked, shows, tasks, ranking, runsOf };
}

export const swatch = ({ color, dash = "solid" }) =>
  el("span", { className: `swatch ${dash}`, style: `color:${color}` });

export const entryName = (entry, text = entry.label) =>
  el("span", { className: "entry" }, swatch(entry), text);
