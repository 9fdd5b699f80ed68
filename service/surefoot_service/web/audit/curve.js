// The share of explanations that is proved robust against δ, with a threshold to drag over it.

import { fill, h, s } from "../lib/dom.js";
import { count, percent } from "../lib/format.js";
import { chart, points } from "../ui/chart.js";
import { field } from "../ui/fields.js";
import { legend } from "../ui/parts.js";

export function curve({ curve: samples, rows, delta: audited }) {
  const start = Math.max(
    0,
    samples.findIndex(({ delta }) => delta === audited),
  );
  const slider = h("input", { type: "range", max: samples.length - 1, value: start, oninput: update });
  const reading = h("p", { class: "threshold", role: "status" });
  const last = samples.at(-1).delta;
  const proved = samples.map(({ delta, robust }) => [delta, robust / rows]);
  const possible = samples.map(({ delta, robust, unknown }) => [delta, (robust + unknown) / rows]);

  const plot = chart({
    label: "Share proved robust against δ",
    kind: "draggable",
    x: { domain: [0, last], label: "Size of error (δ)" },
    y: { domain: [0, 1], label: "Share of explanations", format: (share) => percent(share) },
    marks: (toX, toY) => [
      s("polygon", { class: "area", points: points([[0, 0], ...proved, [last, 0]], toX, toY) }),
      s("polygon", { class: "doubt", points: points([...possible.toReversed(), ...proved], toX, toY) }),
      s("polyline", { class: "line", points: points(proved, toX, toY) }),
    ],
    cursor(toX, toY) {
      const [delta, share] = proved[slider.value];
      return [
        s("line", { class: "threshold", x1: toX(delta), x2: toX(delta), y1: toY.start, y2: toY.end }),
        s("circle", { class: "ring", cx: toX(delta), cy: toY(share), r: 6 }),
      ];
    },
    onPoint(delta) {
      slider.value = (delta / last) * (samples.length - 1);
      update();
    },
  });

  function update() {
    const { delta, robust, unknown } = samples[slider.value];
    const share = h("strong", {}, `${robust.toLocaleString("en")} of ${count(rows, "explanation")}`);
    const doubt = unknown > 0 && `, and ${unknown.toLocaleString("en")} unknown`;
    slider.ariaValueText = `δ = ${delta}`;
    fill(reading, `At δ = ${delta}, `, share, ` (${percent(robust, rows)}) proved robust`, doubt, ".");
    plot.moveCursor();
  }

  update();
  return [
    reading,
    plot.element,
    legend(["line", "Proved robust"], samples.some(({ unknown }) => unknown) && ["doubt", "Unknown"]),
    field({ name: "threshold", label: "Threshold", hint: "Drag here or on the curve." }, slider),
  ];
}
