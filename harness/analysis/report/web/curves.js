// Score against each budget, with a read-out of every entry's score under the pointer.

import { el, fill, find, note, percent } from "web/dom.js";
import { amountText, budgetAxis, Figure, literal, MARGIN, SCORE_AXIS } from "web/figure.js";
import { entryName } from "web/scope.js";

const BUDGETS = {
  cost_usd: { name: "cost", title: "Cost per run", unit: "per run" },
  tokens: { name: "tokens", title: "Tokens per run", unit: "tokens per run" },
  agent_s: { name: "time", title: "Seconds per run", unit: "seconds per run" },
  rounds: { name: "rounds", title: "Rounds", unit: "round(s)" },
};
const [AMOUNT, SCORE, LOW, HIGH] = [0, 1, 2, 3]; // of a point
const pointAt = (points, amount) => points.findLast((point) => point[AMOUNT] <= amount) ?? [amount, 0, 0, 0];

export const caseOf = (row) => row.entry + (row.complete ? "" : " (worst case)");

class CurvePlot extends Figure {
  constructor(budget) {
    super(`score against ${BUDGETS[budget].name}`);
    this.budget = budget;
    this.rule = el("div", { className: "rule", hidden: true });
    this.readout = el("div", { className: "readout", role: "status", hidden: true });
    const pointer = el("div", {
      className: "pointer",
      style: `inset:${MARGIN.t}px ${MARGIN.r}px ${MARGIN.b}px ${MARGIN.l}px`,
      tabIndex: 0,
      role: "group",
      ariaLabel: `Plot of ${this.name}. The arrow keys move along it.`,
      onpointermove: (event) => this.point(event),
      onpointerdown: (event) => this.point(event),
      onpointerleave: (event) => event.pointerType === "mouse" && this.read(null),
      onblur: () => this.read(null),
      onkeydown: (event) => this.step(event),
    });
    pointer.append(this.rule, this.readout);
    this.node.id = budget;
    this.node.append(pointer);
  }

  show(scope, lines) {
    // The axis begins where the first point is earned, however soon an idle entry gave up.
    const amounts = lines.map(
      ({ points }) => points.find((point) => point[AMOUNT] > 0 && point[SCORE] > 0)?.[AMOUNT] ?? 0,
    );
    amounts.push(Math.max(...lines.map(({ points }) => points.at(-1)[AMOUNT])));
    this.axis = budgetAxis(this.budget, BUDGETS[this.budget].title, amounts);
    const [start, end] = this.axis.range.map((edge) => (this.axis.type === "log" ? 10 ** edge : edge));
    const isWhole = this.budget === "rounds";
    this.lines = lines;
    this.stops = scope.data.amounts.filter(
      (amount) =>
        amount >= start &&
        amount <= end &&
        (!isWhole || Number.isInteger(amount)) &&
        (!amount || amount > end / 1e9),
    );
    const traces = lines.flatMap((line) =>
      this.tracesOf(line, isWhole ? [1, Math.floor(end)] : [start, end]),
    );
    return this.draw(scope, traces, { xaxis: this.axis, yaxis: SCORE_AXIS, hovermode: false });
  }

  tracesOf({ row, entry, points }, [start, end]) {
    // Rounds come whole, so they are dots on a line. Other budgets are steps.
    const [shape, mode] = this.budget === "rounds" ? ["linear", "lines+markers"] : ["hv", "lines"];
    const x = [
      ...new Set([start, ...points.map((point) => point[AMOUNT]).filter((amount) => amount > start), end]),
    ];
    const along = (column) => x.map((amount) => pointAt(points, amount)[column]);
    const { color, dash } = entry;
    const edge = { x, meta: entry.id, mode: "lines", line: { shape, width: 0 } };
    const band = [
      { ...edge, y: along(LOW) },
      { ...edge, y: along(HIGH), fill: "tonexty", fillcolor: `${color}1c` },
    ];
    const line = {
      x,
      y: along(SCORE),
      meta: entry.id,
      name: literal(caseOf(row)),
      mode,
      line: { shape, width: 2, color, dash },
    };
    return [...(find("#bands").checked ? band : []), line];
  }

  /** How far along the axis an amount lies, from 0 to 1. */
  share(amount) {
    const [from, to] = this.axis.range;
    return ((this.axis.type === "log" ? Math.log10(amount) : amount) - from) / (to - from);
  }

  point(event) {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    const distance = (amount) => Math.abs(this.share(amount) * width - (event.clientX - left));
    // Where several lie under the pointer, the roundest is meant.
    const roughness = (amount) =>
      distance(amount) > 1.5
        ? 100 + distance(amount)
        : amount.toExponential().indexOf("e") + distance(amount) / 2;
    this.read(this.stops.reduce((best, amount) => (roughness(amount) < roughness(best) ? amount : best)));
  }

  step(event) {
    const sign = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!sign) return;
    event.preventDefault();
    const onwards = sign > 0 ? this.stops : this.stops.toReversed();
    const from = this.readout.hidden ? -sign * Infinity : this.share(this.amount);
    this.read(onwards.find((amount) => sign * (this.share(amount) - from) > 0.02) ?? onwards.at(-1));
  }

  read(amount) {
    this.amount = amount;
    this.rule.hidden = this.readout.hidden = amount === null;
    if (amount === null) return;
    const share = this.share(amount);
    this.rule.style.left = `${100 * share}%`;
    this.readout.classList.toggle("left", share > 0.5);
    const scores = this.lines
      .map(({ row, entry, points }) => ({ row, entry, score: pointAt(points, amount)[SCORE] }))
      .sort((a, b) => b.score - a.score)
      .map(({ row, entry, score }) =>
        el("p", {}, entryName(entry, caseOf(row)), el("b", {}, percent(score))),
      );
    fill(
      this.readout,
      el("h4", {}, `${amountText(this.budget, amount)} ${BUDGETS[this.budget].unit}`),
      scores,
    );
  }
}

const plots = Object.keys(BUDGETS).map((budget) => new CurvePlot(budget));
find("#curves").append(...plots.map((plot) => plot.node));

/** Dims every line but one entry's. Null brings them all back. */
export function highlight(id) {
  for (const { plot, traces = [] } of plots)
    for (const [index, node] of plot.querySelectorAll(".scatterlayer .trace").entries())
      node.style.opacity = !id || traces[index]?.meta === id ? 1 : 0.15;
}

export async function showCurves(scope) {
  const linesOf = (budget) =>
    scope.ranking
      .map((row) => ({
        row,
        entry: scope.entries.get(row.entry_id),
        points: scope.group.curves[budget]?.[row.entry_id],
      }))
      .filter((line) => line.points);
  for (const plot of plots)
    plot.node.hidden = !linesOf(plot.budget).some(({ points }) => points.at(-1)[AMOUNT] > 0);
  const shown = plots.filter((plot) => !plot.node.hidden);
  find("#budgets").hidden = !shown.length;
  const unpriced = scope.ranking.filter((row) => row.cost_usd === null).map((row) => row.entry);
  fill(
    find("#budgets .notes"),
    unpriced.length > 0 && note(`No cost curve, because their cost is unknown: ${unpriced.join(", ")}.`),
  );
  await Promise.all(shown.map((plot) => plot.show(scope, linesOf(plot.budget))));
}
