// Sliders that move through the range with a live picture. Each proved position is a semi-factual that can be saved.

import { post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { bytesOf, save } from "../lib/files.js";
import { clamp, exact, quoted } from "../lib/format.js";
import { field } from "../ui/fields.js";
import { actionButton, actions, card } from "../ui/parts.js";
import { badge } from "../ui/states.js";
import { relighter } from "./light.js";
import { lightMap, stateAt } from "./map.js";
import { figure, originalFigure } from "./outcome.js";

export async function explorer(model, result) {
  const { picture, target } = result;
  const { canvas, relight } = await relighter(picture.image);
  const contrast = slider("Contrast", result.contrast, 1, update);
  const brightness = slider("Brightness", result.brightness, 0, update);
  const light = () => ({ contrast: contrast.read(), brightness: brightness.read() });
  const [position, statement] = [h("span"), h("p", { class: "position", "aria-live": "polite" })];
  const map = lightMap(result, light, (alpha, beta) => {
    contrast.write(alpha);
    brightness.write(beta);
    update();
  });

  function update() {
    relight(light());
    map.moveCursor();
    fill(position, inSymbols(light()));
    fill(statement, statementFor(stateAt(result, light()), light(), target));
  }

  async function savePosition(signal) {
    const at = light();
    const saved = await post("/images/relight", { model, image: picture.image, ...at }, signal);
    save(`contrast_${at.contrast}_brightness_${at.brightness}.png`, bytesOf(saved.image));
    const again = "Saving rounds the pixels, so that file was run through the model again";
    return `Saved at ${inSymbols(at)}. ${again}: it gives ${quoted(saved.saved_class)}.`;
  }

  update();
  const pictures = h("div", { class: "pair" }, originalFigure(picture), figure(canvas, "In this light", position));
  const controls = h("div", { class: "stack" }, pictures, contrast.element, brightness.element);
  return card(
    "Move through the range",
    h("div", { class: "halves" }, controls, h("div", { class: "stack" }, map.element)),
    statement,
    actions(actionButton("Save this picture", savePosition)),
  );
}

const inSymbols = ({ contrast, brightness }) => `α = ${exact(contrast)}, β = ${exact(brightness)}`;

/** Positions are rounded to about a thousandth of the range, and never leave it. */
function slider(label, [min, max], start, oninput) {
  const input = h("input", { type: "range", min, max, step: "any", value: start, disabled: min === max, oninput });
  const decimals = clamp(Math.ceil(2 - Math.log10(max - min)), [0, 20]);
  return {
    element: field({ name: label, label }, input, h("div", { class: "row ends" }, exact(min), input, exact(max))),
    read: () => clamp(Number(input.valueAsNumber.toFixed(decimals)), [min, max]),
    write: (value) => (input.value = value),
  };
}

function statementFor(state, { contrast, brightness }, target) {
  if (state === "proved") {
    const light = `contrast ${exact(contrast)} and brightness ${exact(brightness)}`;
    return [badge(state, "Proved."), ` Even with ${light}, the model still gives ${quoted(target)}.`];
  }
  return state === "refuted"
    ? [badge(state, "Not proved."), " This cell of the map holds a failing light. This very light may still be fine."]
    : [badge("unknown", "Unknown."), " This cell of the map was neither proved nor refuted."];
}
