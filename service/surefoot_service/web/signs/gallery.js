// The picture to check: one of the bundled signs, or a file of the user's own.

import { post } from "../lib/api.js";
import { fill, h, newId } from "../lib/dom.js";
import { dataUrlOf } from "../lib/files.js";
import { capital } from "../lib/format.js";
import { Problem } from "../lib/problem.js";
import { fileField } from "../ui/drop.js";
import { showAtField } from "../ui/fields.js";

/** Base64 makes this just under the 32 MiB that the server takes. */
const MAX_MEGABYTES = 25;
const FIRST = "stop";

export function galleryFields(signs, readModel) {
  const name = newId();
  const preview = h("div", { class: "preview" });
  const hint = `PNG, JPEG or PPM, up to ${MAX_MEGABYTES} MB.`;
  const upload = fileField({ name: "image", label: "Or your own picture", hint, onChange: showUpload });
  let sign = signs.find(({ id }) => id === FIRST) ?? signs[0];
  const radios = signs.map((each) => h("input", { type: "radio", name, onchange: () => pick(each) }));
  const tiles = signs.map(({ id, image }, at) =>
    h("label", {}, radios[at], h("img", { src: image, alt: "" }), capital(id.replaceAll("-", " "))),
  );

  function markChoice() {
    radios.forEach((radio, at) => (radio.checked = signs[at] === sign && !upload.files().length));
    fill(preview);
  }

  function pick(chosen) {
    sign = chosen;
    upload.write([]);
    markChoice();
  }

  /** The server makes the preview: it reads formats that browsers do not, and shows what the model will see. */
  async function showUpload(file) {
    markChoice();
    if (!file) return;
    try {
      const model = readModel().id;
      const { image } = await post("/images/relight", { model, image: await read()() });
      if (file === upload.files()[0] && model === readModel().id)
        fill(preview, h("img", { src: image, alt: "" }), "As the model will see it");
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (file !== upload.files()[0]) return;
      showAtField(preview.closest("form"), new Problem(error.message, error.field ?? "image"));
    }
  }

  /** A function that gives the picture as a data URL. */
  function read() {
    const [[file], { image }] = [upload.files(), sign];
    if (!file) return async () => image;
    if (!file.size) throw new Problem("This file is empty.", "image");
    if (file.size > MAX_MEGABYTES * 1e6) {
      throw new Problem(`This file is larger than ${MAX_MEGABYTES} MB. Save the picture at a smaller size.`, "image");
    }
    return () => dataUrlOf(file).catch(() => Promise.reject(new Problem("This file cannot be read.", "image")));
  }

  markChoice();
  const gallery = h("fieldset", {}, h("legend", {}, "Sign"), h("div", { class: "gallery" }, tiles));
  return { element: [gallery, upload.element, preview], read, refresh: () => showUpload(upload.files()[0]) };
}
