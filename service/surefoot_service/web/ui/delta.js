// The field for δ: a slider for the usual sizes, a box for any, and what the size means in words.

import { fill, h } from "../lib/dom.js";
import { noiseSize } from "../lib/noise.js";
import { field, numberInput, readNumber } from "./fields.js";

const SLIDER = { type: "range", min: 0, max: 0.1, step: 0.005, "aria-label": "Usual sizes of δ" };

export function deltaField(value = 0.02) {
  const input = numberInput(value, { inputmode: "decimal", oninput: update });
  const slider = h("input", { ...SLIDER, value, oninput: () => write(slider.value) });
  const hint = h("span");
  let model = null;

  function write(text) {
    input.value = text;
    update();
  }

  function update() {
    const delta = input.value.trim() ? Number(input.value) : NaN;
    const usable = Number.isFinite(delta) && delta >= 0;
    if (usable) slider.value = delta;
    fill(hint, usable && model && `Each number may be off by up to ${noiseSize(model, delta)}.`);
  }

  const body = h("div", { class: "row" }, slider, input);
  return {
    element: field({ name: "delta", label: "Room for error (δ)", hint }, input, body),
    read: () => readNumber(input, "delta", { min: 0 }),
    setModel(chosen) {
      model = chosen;
      update();
    },
  };
}
