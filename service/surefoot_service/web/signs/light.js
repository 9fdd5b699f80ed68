// The live picture: clip(α·x + β, 0, 1) on a canvas.

import { h } from "../lib/dom.js";

const ALPHA_CHANNEL = 3;

export async function relighter(source) {
  const image = h("img", { src: source });
  await image.decode();
  const [width, height] = [image.naturalWidth, image.naturalHeight];
  const canvas = h("canvas", { width, height, role: "img", "aria-label": "The picture in this light" });
  const context = canvas.getContext("2d");
  context.drawImage(image, 0, 0);
  const original = context.getImageData(0, 0, width, height).data;

  function relight({ contrast, brightness }) {
    // A Uint8ClampedArray clips and rounds what it is given.
    const lit = original.map((value, at) => (at % 4 === ALPHA_CHANNEL ? value : contrast * value + 255 * brightness));
    context.putImageData(new ImageData(lit, width, height), 0, 0);
  }

  return { canvas, relight };
}
