// The (α, β) plane in proved, refuted and open cells, with a ring where the sliders are.

import { s } from "../lib/dom.js";
import { chart } from "../ui/chart.js";
import { legend } from "../ui/parts.js";

const NAMES = { proved: "Proved", refuted: "Holds a failure", open: "Unknown" };

const holds = (box, light) =>
  ["contrast", "brightness"].every((key) => box[key][0] <= light[key] && light[key] <= box[key][1]);

/** Cells share their edges, and a proof of any cell that holds a light is a proof for that light. */
export function stateAt({ map, proved_range: range }, light) {
  const states = map.filter((cell) => holds(cell, light)).map((cell) => cell.state);
  if (states.includes("proved") || (range && holds(range, light))) return "proved";
  return states.includes("refuted") ? "refuted" : "open";
}

export function lightMap(result, light, onPoint) {
  const range = result.verdict !== "robust" && result.proved_range;
  const { element, moveCursor } = chart({
    label: "Map of contrast and brightness",
    kind: "map",
    height: 300,
    x: { domain: result.contrast, label: "Contrast (α)" },
    y: { domain: result.brightness, label: "Brightness (β)" },
    marks: (toX, toY) => [
      patterns(),
      result.map.map((cell) => rectangle(`cell ${cell.state}`, cell, toX, toY)),
      range && rectangle("range", range, toX, toY),
    ],
    cursor: (toX, toY) => s("circle", { class: "ring", cx: toX(light().contrast), cy: toY(light().brightness), r: 7 }),
    onPoint,
  });
  const states = Object.entries(NAMES).filter(([state]) => result.map.some((cell) => cell.state === state));
  const entries = states.map(([state, name]) => [`cell ${state}`, name]);
  const key = legend(...entries, range && ["range", "Largest proved range"], ["ring", "The sliders"]);
  return { element: [element, key], moveCursor };
}

/** An interval of one value fills its axis. */
function rectangle(kind, { contrast, brightness }, toX, toY) {
  const pixels = ([low, high], to) =>
    to.invert(to.start) === to.invert(to.end) ? [to.start, to.end] : [to(low), to(high)];
  const [[left, right], [bottom, top]] = [pixels(contrast, toX), pixels(brightness, toY)];
  return s("rect", { class: kind, x: left, y: top, width: right - left, height: bottom - top });
}

function patterns() {
  const tile = (id, mark) =>
    s("pattern", { id, width: 7, height: 7, patternUnits: "userSpaceOnUse" }, s("rect", { width: 7, height: 7 }), mark);
  const hatching = s("path", { d: "M-1 1 1-1M0 7 7 0M6 8 8 6" });
  return s("defs", {}, tile("hatched", hatching), tile("dotted", s("circle", { cx: 3.5, cy: 3.5, r: 1 })));
}
