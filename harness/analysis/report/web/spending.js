// The plots of cost against score, and of why runs stopped.

import { caseOf } from "web/curves.js";
import { fill, find, note, percent } from "web/dom.js";
import { amountText, budgetAxis, Figure, literal, MARGIN, SCORE_AXIS } from "web/figure.js";
import { entryName, PALETTE } from "web/scope.js";

const STOP_COLORS = [2, 3, 7, 16, 4, 1, 8, 5, 6, 9].map((place) => PALETTE[place]);
const [frontier, stops] = [new Figure("cost and score"), new Figure("stop reasons")];
find("#frontier .figures").append(frontier.node);
find("#stops .figures").append(stops.node);

/** A logarithmic axis has no zero, so free entries get a place and a tick of their own at its left. */
function withRoomForFree(axis, costs) {
  if (!costs.includes(0)) return [axis, 0];
  if (axis.type !== "log") return [{ ...axis, range: [-0.04 * axis.range[1], axis.range[1]] }, 0];
  const [from, to] = axis.range;
  const free = 10 ** (from - (to - from) / 10);
  const ticks = axis.tickvals
    .map((value, index) => [value, axis.ticktext[index]])
    .filter(([value]) => value > 10 ** from);
  const [tickvals, ticktext] = [0, 1].map((part) => [[free, "$0"], ...ticks].map((tick) => tick[part]));
  return [{ ...axis, range: [from - (to - from) / 7, to], tickvals, ticktext }, free];
}

async function showFrontier(scope) {
  const priced = scope.ranking.filter((row) => row.cost_usd !== null);
  const unpriced = scope.ranking.filter((row) => row.cost_usd === null).map((row) => row.entry);
  const costs = priced.map((row) => row.cost_usd);
  frontier.node.hidden = !costs.some((cost) => cost > 0);
  fill(
    find("#frontier .notes"),
    frontier.node.hidden && note("No entry has a known cost above zero."),
    unpriced.length > 0 && note(`Left out, because their cost is unknown: ${unpriced.join(", ")}.`),
  );
  if (frontier.node.hidden) return;
  const [xaxis, free] = withRoomForFree(budgetAxis("cost_usd", "Mean cost per run", costs), costs);
  const best = priced.filter((row) => row.on_frontier).sort((a, b) => a.cost_usd - b.cost_usd);
  const line = {
    x: best.map((row) => row.cost_usd || free),
    y: best.map((row) => row.score),
    mode: "lines",
    line: { shape: "hv", color: "#9aa4b2", width: 1.5, dash: "dot" },
    hoverinfo: "skip",
  };
  const points = priced.map((row) => {
    const { color } = scope.entries.get(row.entry_id);
    const bar = { array: [row.suite_ci_high - row.score], arrayminus: [row.score - row.suite_ci_low] };
    return {
      x: [row.cost_usd || free],
      y: [row.score],
      name: literal(`${row.place}. ${caseOf(row)}`),
      mode: "markers+text",
      marker: { color, size: 16 },
      text: [row.place],
      textfont: { color: "white", size: 10 },
      error_y: { ...bar, color, thickness: 1.2, width: 0 },
      cliponaxis: false,
      hovertext: [
        `${literal(caseOf(row))}<br>${percent(row.score)} for ${amountText("cost_usd", row.cost_usd)}`,
      ],
      hoverinfo: "text",
    };
  });
  await frontier.draw(scope, [line, ...points], { height: 360, xaxis, yaxis: SCORE_AXIS });
}

async function showStops(scope) {
  const { ranking } = scope;
  const seen = Object.keys(ranking[0])
    .filter((key) => key.startsWith("stop_"))
    .map((key, place) => ({ key, label: key.slice(5).replaceAll("_", " "), color: STOP_COLORS[place] }))
    .filter(({ key }) => ranking.some((row) => row[key] > 0));
  fill(
    find("#stops .legend"),
    seen.map((reason) => entryName(reason)),
  );
  stops.node.hidden = !seen.length;
  if (!seen.length) return;
  const traces = seen.map(({ key, label, color }) => ({
    type: "bar",
    orientation: "h",
    width: 0.36,
    name: label,
    x: ranking.map((row) => row[key]),
    y: ranking.map((_, place) => place),
    marker: { color, line: { width: 0 } },
    hovertext: ranking.map((row) => `${label}: ${percent(row[key])}`),
    hoverinfo: "text",
  }));
  const label = { x: 0, xanchor: "left", yanchor: "bottom", showarrow: false, borderpad: 0 };
  await stops.draw(scope, traces, {
    barmode: "stack",
    height: 80 + Math.max(30, Math.min(48, 250 / ranking.length)) * ranking.length,
    margin: { ...MARGIN, l: 28, r: 20 },
    xaxis: { range: [0, 1], tickformat: ".0%", dtick: 0.25, showgrid: false, title: "Share of graded runs" },
    yaxis: {
      range: [ranking.length - 0.6, -0.8],
      showticklabels: false,
      showgrid: false,
      showline: false,
      title: "Entry",
    },
    annotations: ranking.map((row, place) => ({ ...label, y: place - 0.17, text: literal(row.entry) })),
  });
}

export async function showSpending(scope) {
  find("#spending").hidden = !scope.ranking.length;
  if (scope.ranking.length) await Promise.all([showFrontier(scope), showStops(scope)]);
}
