// A plot with its button for saving, and the axes that plots share.

import { el, find } from "web/dom.js";

export const MARGIN = { l: 62, r: 16, t: 26, b: 46 };
const ON_PAPER = { ink: "#222831", grid: "#e9ecf1", line: "#9aa4b2", ground: "#ffffff" };
const PAINT_MS = 500;
const SAVED = { width: 560, legendLine: 19, legendLetter: 6.6 };
const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 }).format;
const compact = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" }).format;
const pageLoaded = new Promise((resolve) =>
  document.readyState === "complete" ? resolve() : addEventListener("load", resolve),
);
let plotlyStarted;

/** Starting it takes longer than showing every table, so it waits until they are on the screen. */
async function startPlotly() {
  await pageLoaded;
  await new Promise((resolve) => {
    requestAnimationFrame(() => setTimeout(resolve));
    setTimeout(resolve, PAINT_MS); // A tab in the background gets no frames.
  });
  document.body.append(el("script", {}, find("#plotly").textContent));
}

// Plotly reads a subset of HTML in every label.
export const literal = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const amountText = (budget, amount) =>
  budget === "cost_usd"
    ? `$${digits(amount)}`
    : budget === "tokens"
      ? compact(amount).replace("K", "k")
      : digits(amount);

export const SCORE_AXIS = {
  range: [-0.03, 1.03],
  tickformat: ".0%",
  dtick: 0.25,
  showline: false,
  title: "Score",
};

/** Entries often differ a hundredfold in what they spend, and then the axis is logarithmic. */
export function budgetAxis(budget, title, amounts) {
  const positive = amounts.filter((amount) => amount > 0);
  const [least, most] = [Math.min(...positive), Math.max(...positive)];
  if (budget === "rounds") return { title, range: [0.85, most + 0.15], dtick: Math.ceil(most / 10) };
  if (most <= 30 * least) {
    const tickformat = budget === "tokens" ? "~s" : ",~g";
    return { title, range: [0, most * 1.06], tickformat, tickprefix: budget === "cost_usd" ? "$" : "" };
  }
  const range = [Math.log10(least / 1.6), Math.log10(most * 1.25)];
  const tickvals = [];
  for (let power = Math.floor(range[0]); power < range[1]; power += 1)
    tickvals.push(...(most > 300 * least ? [1] : [1, 2, 5]).map((first) => Number(`${first}e${power}`)));
  const ticktext = tickvals.map((amount) => amountText(budget, amount));
  return { title: `${title} (log scale)`, type: "log", range, tickvals, ticktext };
}

function styled({ xaxis, yaxis, ...layout }, { ink, grid, line, ground }, family) {
  const axis = ({ title, ...own }) => ({
    gridcolor: grid,
    linecolor: line,
    showline: true,
    zeroline: false,
    ticklabelstandoff: 4,
    fixedrange: true,
    title: { text: title, standoff: 8, font: { size: 12 } },
    ...structuredClone(own),
  });
  return {
    font: { family, size: 12, color: ink },
    paper_bgcolor: ground,
    plot_bgcolor: ground,
    height: 300,
    margin: { ...MARGIN },
    showlegend: false,
    ...structuredClone(layout),
    xaxis: axis(xaxis),
    yaxis: axis(yaxis),
  };
}

function onScreen() {
  const style = getComputedStyle(document.body);
  const color = (name) => style.getPropertyValue(name).trim();
  return [
    { ink: color("--muted"), grid: color("--grid"), line: color("--rule"), ground: color("--ground") },
    style.fontFamily,
  ];
}

export class Figure {
  constructor(name) {
    this.name = name;
    this.plot = el("div", { className: "plot" });
    const save = el(
      "button",
      { className: "save", ariaLabel: `Save SVG: ${name}`, onclick: () => this.save() },
      "Save SVG",
    );
    this.node = el("figure", {}, this.plot, save);
  }

  /** Plots are drawn one at a time, so the rest of the page never waits for them. */
  async draw(scope, traces, layout) {
    Object.assign(this, { scope, traces, layout });
    plotlyStarted ??= startPlotly();
    await plotlyStarted;
    await new Promise((resolve) => setTimeout(resolve));
    if (this.traces !== traces || !this.node.isConnected) return;
    await Plotly.react(this.plot, traces, styled(layout, ...onScreen()), {
      displayModeBar: false,
      responsive: true,
    });
  }

  /** Always black on white, and with the legend that the page shows beside the plot. */
  save() {
    const names = this.traces.filter((trace) => trace.name).map((trace) => trace.name);
    const layout = styled(this.layout, ON_PAPER, "Helvetica, Arial, sans-serif");
    const legendWidth = 60 + SAVED.legendLetter * Math.max(...names.map((name) => name.length));
    const height = Math.max(layout.height + 40, 110 + SAVED.legendLine * names.length);
    const filename = [this.scope.data.title.slice(0, 60), this.scope.group.name, this.name]
      .join(" ")
      .replace(/[^\p{L}\p{N}]+/gu, "-")
      .toLowerCase();
    const data = this.traces.map((trace) => ({ ...trace, opacity: 1, showlegend: Boolean(trace.name) }));
    const legend = { x: 1.02, y: 1, traceorder: "normal", itemwidth: 40 };
    const size = { width: SAVED.width + legendWidth, height };
    Plotly.downloadImage(
      { data, layout: { ...layout, ...size, showlegend: true, legend } },
      { format: "svg", filename, ...size },
    );
  }
}
