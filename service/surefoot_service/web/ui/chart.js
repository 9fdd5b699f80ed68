// A plot with two axes. It is drawn at its real width, so that its text is as large on a phone as anywhere.

import { fill, h, s } from "../lib/dom.js";
import { clamp, exact, withoutDust } from "../lib/format.js";

const MARGIN = { top: 26, right: 18, bottom: 44, left: 46 };
const TICK_SPACING = { x: 80, y: 50 };

/**
 * The axes `x` and `y` have a `domain`, a `label` and perhaps a `format`. `marks(toX, toY)` gives the content, and
 * `cursor(toX, toY)` the part that `moveCursor()` draws again. `onPoint(x, y)` follows a dragging pointer.
 */
export function chart({ label, height = 260, x, y, marks, cursor, onPoint, kind = "" }) {
  const element = h("div", { class: `chart ${kind}`, role: "img", "aria-label": label });
  const overlay = s("g");
  const toY = scale(y.domain, [height - MARGIN.bottom, MARGIN.top]);
  let toX = null;

  const moveCursor = () => toX && fill(overlay, cursor?.(toX, toY));

  function draw(width) {
    toX = scale(x.domain, [MARGIN.left, width - MARGIN.right]);
    fill(element, s("svg", { width, height }, xAxis(x, toX, toY), yAxis(y, toX, toY), marks(toX, toY), overlay));
    moveCursor();
  }

  function point(event) {
    if (event.type === "pointerdown") element.setPointerCapture(event.pointerId);
    if (!element.hasPointerCapture(event.pointerId)) return;
    const { left, top } = element.getBoundingClientRect();
    onPoint(toX.invert(event.clientX - left), toY.invert(event.clientY - top));
  }

  element.style.height = `${height}px`;
  new ResizeObserver(() => element.clientWidth && draw(element.clientWidth)).observe(element);
  if (onPoint) for (const type of ["pointerdown", "pointermove"]) element.addEventListener(type, point);
  return { element, moveCursor };
}

/** The `points` attribute of a polyline or a polygon. */
export const points = (pairs, toX, toY) => pairs.map(([x, y]) => `${toX(x)},${toY(y)}`).join(" ");

/** A domain of one value maps to the middle. */
function scale([low, high], [start, end]) {
  const map = (value) => start + (end - start) * (high > low ? (value - low) / (high - low) : 0.5);
  const invert = (pixel) => clamp(low + ((high - low) * (pixel - start)) / (end - start), [low, high]);
  return Object.assign(map, { start, end, invert });
}

function xAxis({ domain, label, format = exact }, toX, toY) {
  const values = ticks(domain, (toX.end - toX.start) / TICK_SPACING.x);
  const text = (x, y, words, kind) => s("text", { x, y, "text-anchor": "middle", class: kind }, words);
  return [
    values.map((value) => text(toX(value), toY.start + 18, format(value))),
    text((toX.start + toX.end) / 2, toY.start + 38, label, "axis"),
  ];
}

function yAxis({ domain, label, format = exact }, toX, toY) {
  const rows = ticks(domain, (toY.start - toY.end) / TICK_SPACING.y).map((value) => [
    s("line", { class: "grid", x1: toX.start, x2: toX.end, y1: toY(value), y2: toY(value) }),
    s("text", { x: toX.start - 8, y: toY(value) + 4, "text-anchor": "end" }, format(value)),
  ]);
  return [rows, s("text", { x: 0, y: 12, class: "axis" }, label)];
}

/** About `wanted` round values. */
function ticks([low, high], wanted) {
  if (!(high > low)) return [low];
  const rough = (high - low) / Math.max(2, wanted);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 2.5, 5, 10].find((multiple) => multiple * power >= 0.85 * rough);
  const [first, last] = [Math.ceil(withoutDust(low / step)), Math.floor(withoutDust(high / step))];
  return Array.from({ length: last - first + 1 }, (_, at) => withoutDust((first + at) * step));
}
