// Choosing a model, or uploading one. Every picker on the page shares one list.

import { formOf, get, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { Problem } from "../lib/problem.js";
import { dialog } from "./dialog.js";
import { fileField } from "./drop.js";
import { field, options, showAtField } from "./fields.js";
import { messageOf } from "./states.js";

const BUNDLED = {
  heloc: "Home equity credit",
  "heloc-trees": "Home equity credit, boosted trees",
  gtsrb: "Traffic signs",
  maze: "Maze policy",
};
const KINDS = { tabular: "Models of tables", image: "Models of pictures" };
const WRONG_KIND = {
  tabular: "This model reads pictures. Choose a model of tables, or use the Signs view.",
  image: "This model reads a table of numbers, so it cannot take a picture. Choose a model of pictures.",
};

const uploads = new EventTarget();
let models = null;

export const describeModel = (id, signal) => get(`/models/${encodeURIComponent(id)}`, signal);

/** With the start of its id, since two uploads may share a name. A model that has been deleted has only that. */
export function modelName(id) {
  const model = models.find((each) => each.id === id);
  return model ? `${BUNDLED[id] ?? model.name} (${id in BUNDLED ? id : id.slice(0, 8)})` : id.slice(0, 8);
}

/** `kind` is what the view can use. `onChange` gets each new such model's description. `none` words an empty choice. */
export async function modelPicker({ name = "model", label = "Model", kind, initial = "", none, onChange }) {
  models ??= await get("/models");
  const select = h("select", { onchange: choose }, choices(kind, none));
  const upload = h("button", { type: "button", class: "link corner", onclick: uploadAndChoose }, "Upload a model");
  const element = field({ name, label }, select, [select, !none && upload]);
  let model = initial ? await describeModel(initial) : null;
  let inUse = model;
  select.value = initial;

  function read() {
    if ((model?.id ?? "") !== select.value) throw new Problem("This model has not loaded. Choose it again.", name);
    if (model && model.kind !== kind) throw new Problem(WRONG_KIND[kind], name);
    return model;
  }

  async function choose() {
    const id = select.value;
    select.ariaBusy = "true";
    try {
      const described = id ? await describeModel(id) : null;
      if (id !== select.value) return;
      model = described;
      if (read()?.id !== inUse?.id) onChange?.(model);
      inUse = model;
    } catch (error) {
      showAtField(select.form, new Problem(messageOf(error), name));
    }
    select.ariaBusy = null;
  }

  async function uploadAndChoose() {
    const uploaded = await uploadModel();
    if (!uploaded) return;
    select.value = uploaded.id;
    select.dispatchEvent(new Event("input", { bubbles: true }));
    await choose();
  }

  uploads.addEventListener("change", () => {
    const id = select.value;
    fill(select, choices(kind, none)).value = id;
  });
  return { element, read };
}

function choices(usable, none) {
  const group = (kind) => {
    const members = models.filter((model) => model.kind === kind);
    return h("optgroup", { label: KINDS[kind] }, options(members.map((model) => [model.id, modelName(model.id)])));
  };
  return [none && options([["", none]]), [...new Set([usable, ...Object.keys(KINDS)])].map(group)];
}

function uploadModel() {
  const onnx = fileField({ name: "onnx", label: "ONNX file" });
  const features = fileField({
    name: "features",
    label: "Feature file (optional)",
    hint: "TOML that names the inputs and classes, and says what a person can change.",
  });
  const data = fileField({
    name: "data",
    label: "External data (optional)",
    hint: "Only if the weights are in files beside the ONNX file.",
    multiple: true,
  });

  async function submit() {
    const form = formOf({ onnx: onnx.required(), features: features.files(), data: data.files() });
    const model = await post("/models", form);
    if (!models.some(({ id }) => id === model.id)) models.push(model);
    uploads.dispatchEvent(new Event("change"));
    return model;
  }

  const fields = [onnx.element, features.element, data.element];
  return dialog({ title: "Upload a model", fields, action: "Upload", submit });
}
