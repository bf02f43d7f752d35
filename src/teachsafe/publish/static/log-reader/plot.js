// Draws the Plot of toolkit/diagnose/plot.py as SVG, at the size that it has on the screen.

const MARGIN = { left: 54, right: 14, top: 26, bottom: 42 };
const PIXELS_PER_STEP_TICK = 90;
const LOSS_TICKS = 5;
const PADDING = 0.04; // The share of the loss axis that stays free at each end.
const LEAST_SPAN = 0.05; // Of the values' size, so that rounding noise does not look like a trend.

function element(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function format(number, plainBelow) {
  const rounded = Number(number.toPrecision(10));
  const isPlain = rounded === 0 || (Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < plainBelow);
  return isPlain ? String(rounded) : rounded.toExponential().replace("e+", "e");
}

/** About `count` round numbers from `low` to `high`, at least `finest` apart. */
function roundTicks(low, high, count, finest = 0) {
  const rough = Math.max((high - low) / count, finest);
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.75);
  const first = Math.ceil(low / gap);
  return Array.from({ length: Math.floor(high / gap) - first + 1 }, (_, at) => (first + at) * gap);
}

/** Ticks for a logarithmic axis, whose ends are given as powers of ten. */
function logTicks(low, high) {
  if (high - low < 1) return roundTicks(10 ** low, 10 ** high, LOSS_TICKS);
  if (high - low > 2.5) return roundTicks(low, high, LOSS_TICKS, 1).map((power) => 10 ** power);
  return roundTicks(Math.floor(low), high, Infinity, 1)
    .flatMap((power) => [1, 2, 5].map((factor) => factor * 10 ** power))
    .filter((tick) => tick >= 10 ** low && tick <= 10 ** high);
}

/** The lowest and highest of `numbers`, moved apart until they span `leastSpan(middle)`. */
function range(numbers, leastSpan) {
  if (!numbers.length) return [0, 1];
  const [low, high] = [Math.min(...numbers), Math.max(...numbers)];
  const missing = Math.max(leastSpan((low + high) / 2) - (high - low), 0);
  return [low - missing / 2, high + missing / 2];
}

function lossAxis(values, logarithmic) {
  const scale = logarithmic ? Math.log10 : Number;
  const leastSpan = (middle) =>
    logarithmic ? Math.log10(1 + LEAST_SPAN) : Math.abs(middle) * LEAST_SPAN || 1;
  const [least, most] = range(values.map(scale), leastSpan);
  const [low, high] = [least - PADDING * (most - least), most + PADDING * (most - least)];
  const ticks = logarithmic ? logTicks(low, high) : roundTicks(low, high, LOSS_TICKS);
  return { share: (value) => (scale(value) - low) / (high - low), ticks: values.length ? ticks : [] };
}

export function drawPlot(plot, width, description) {
  const height = Math.round(Math.min(320, Math.max(230, width * 0.5)));
  const { left, top } = MARGIN;
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const lines = [...plot.good_lines, ...plot.lines];
  const steps = [...lines.flatMap((line) => line.steps), ...plot.marks.map((mark) => mark.step)];
  const [first, last] = range(steps, (middle) => Math.max(1, Math.abs(middle) * 1e-9));
  const axis = lossAxis(lines.flatMap((line) => line.values), plot.logarithmic);
  // A little room at each end keeps a mark at the first step off the axis.
  const x = (step) => (left + 6 + ((right - left - 12) * (step - first)) / (last - first)).toFixed(1);
  const y = (value) => (bottom - (bottom - top) * axis.share(value)).toFixed(1);
  const text = (words, x, y, anchor) => element("text", { x, y, "text-anchor": anchor }, words);
  const path = (kind, d) => element("path", { class: kind, d });

  const parts = [
    path("axes", `M${left} ${top}V${bottom}H${right}`),
    text(plot.logarithmic ? "loss (log scale)" : "loss", 0, 13, "start"),
    text(plot.unit, (left + right) / 2, height - 5, "middle"),
  ];
  for (const tick of axis.ticks) {
    parts.push(path("grid", `M${left} ${y(tick)}H${right}`));
    parts.push(text(format(tick, 1e4), left - 6, Number(y(tick)) + 4, "end"));
  }
  for (const tick of roundTicks(first, last, (right - left) / PIXELS_PER_STEP_TICK, 1)) {
    parts.push(path("axes", `M${x(tick)} ${bottom}v4`));
    parts.push(text(format(tick, 1e6), x(tick), bottom + 18, "middle"));
  }
  for (const line of lines) {
    const points = line.steps.map((step, at) => `${x(step)},${y(line.values[at])}`);
    parts.push(element("polyline", { class: `line ${line.label}`, points: points.join(" ") }));
    if (line.has_dots) parts.push(path(`dots ${line.label}`, points.map((at) => `M${at}h0`).join("")));
  }
  for (const { kind, step } of plot.marks) {
    parts.push(path(`event ${kind}`, `M${x(step)} ${top}V${bottom}`));
  }
  const frame = { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description };
  return element("svg", frame, ...parts);
}

/** An item of a list for each line and mark. */
export function drawLegend(plot) {
  return [
    ...[...plot.lines, ...plot.good_lines].map(({ label }) => [`line ${label}`, "M0 7h26", label]),
    ...plot.marks.map(({ kind, label }) => [`event ${kind}`, "M20 0v14", label]),
  ].map(([kind, d, label]) => {
    const item = document.createElement("li");
    const key = element("path", { class: kind, d });
    item.append(element("svg", { viewBox: "0 0 26 14", "aria-hidden": true }, key), label);
    return item;
  });
}
