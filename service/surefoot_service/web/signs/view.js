// The Signs view: does a picture keep its class over a whole range of contrast and brightness?

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { intervalField, moreOptions, timeoutField } from "../ui/fields.js";
import { modelPicker } from "../ui/models.js";
import { empty } from "../ui/states.js";
import { workspace } from "../ui/workspace.js";
import { explorer } from "./explorer.js";
import { galleryFields } from "./gallery.js";
import { outcome } from "./outcome.js";

export async function signsView() {
  const picker = await modelPicker({ kind: "image", initial: "gtsrb", onChange: () => gallery.refresh() });
  const gallery = galleryFields(picker.read().examples, picker.read);
  const contrast = intervalField({
    name: "contrast",
    label: "Contrast (α)",
    hint: "Every pixel is multiplied by α. At 1, nothing changes.",
    value: [0.8, 1.2],
  });
  const brightness = intervalField({
    name: "brightness",
    label: "Brightness (β)",
    hint: "Then β is added, where black is 0 and white is 1.",
    value: [-0.1, 0.1],
  });
  const timeout = timeoutField(30);

  const read = () => ({
    model: picker.read().id,
    picture: gallery.read(),
    contrast: contrast.read(),
    brightness: brightness.read(),
    timeout: timeout.read(),
  });

  function narrowTo(range) {
    contrast.write(range.contrast);
    brightness.write(range.brightness);
    view.submit();
  }

  async function answer({ picture, ...body }, signal, show) {
    const result = await post("/images/check", { ...body, image: await picture(), certificate: true }, signal);
    show(outcome(result, narrowTo), result.picture && (await explorer(body.model, result)));
  }

  const view = workspace({
    title: "The same sign in any light",
    lead: "Prove that a network reads a picture the same way over a whole range of lighting, or see where it does not.",
    fields: [picker.element, gallery.element, contrast.element, brightness.element],
    action: "Check this range",
    below: moreOptions(timeout.element),
    intro: empty(
      "Nothing checked yet",
      h("p", {}, "Pick a sign and press “Check this range”. The proof covers every light in the range, not a sample."),
      h("p", {}, "To see a failure, try the speed limit at night."),
    ),
    busy: "Proving the range…",
    read,
    answer,
  });
  return view.element;
}
