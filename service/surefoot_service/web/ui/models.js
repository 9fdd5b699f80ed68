// Choosing a model, or uploading one. Every picker on the page shares one list.

import { get, request, send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { recall, remember } from "../lib/memory.js";
import { Problem } from "../lib/problem.js";
import { may } from "../lib/role.js";
import { dialog } from "./dialog.js";
import { field, options, showAtField, textField } from "./fields.js";
import { messageOf, warning, warnings } from "./states.js";
import { keepTable } from "./tables.js";
import { originOf, uploadModel } from "./upload.js";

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

const describeModel = (id, signal) => get(`/models/${encodeURIComponent(id)}`, signal);

const isOnServer = (id) => models.some((model) => model.id === id);

/** Colleagues upload and remove models too. */
export async function refreshModels(signal) {
  const before = models;
  const list = await get("/models", signal);
  if (models === before && JSON.stringify(list) !== JSON.stringify(models)) setModels(list);
}

/** Null for a model that has been removed, here or elsewhere. Its records stay readable. */
export const describeIfThere = async (id, signal) => (isOnServer(id) ? describeModel(id, signal) : null);

export const isSameGraph = (one, other) =>
  one.sha256 === other.sha256 && JSON.stringify(one.external) === JSON.stringify(other.external);

/** With the start of its id, since two uploads may share a name. `formerly` is for a model that has been removed. */
export function modelName(id, formerly = "A model") {
  const model = models.find((each) => each.id === id);
  if (!model) return `${formerly} (${id.slice(0, 8)}, removed)`;
  return `${BUNDLED[id] ?? model.name} (${id in BUNDLED ? id : id.slice(0, 8)})`;
}

export const withoutFeatureFile = (way) =>
  warning(
    h("strong", {}, "No feature file. "),
    "δ is a raw distance and anything may change, so plans may be impossible and robustness overstated. ",
    "To draft one, upload the model with a table of people. ",
    way,
  );

/**
 * `kind` is what the view can use. `onChange` gets each new such model's description. `none` words an empty choice.
 * A `shared` picker starts at the model that was last chosen in any such picker, and follows their uploads.
 */
export async function modelPicker({ name = "model", label = "Model", kind, initial = "", shared, none, onChange }) {
  models ??= await get("/models");
  const select = h("select", { onchange: choose }, choices(kind, none));
  const upload = h(
    "button",
    { type: "button", class: "link corner", onclick: () => adopt(uploadModel(kind)) },
    "Upload a model",
  );
  const link = (words, act) => h("button", { type: "button", class: "link", onclick: () => act(select.value) }, words);
  const correct = link("Correct the features", (id) => adopt(originOf(id).correct()));
  const manage = h(
    "div",
    { class: "row links" },
    link("Rename", renameModel),
    correct,
    may("admin") && link("Remove this model", removeModel),
  );
  const caution = withoutFeatureFile(link("Draft one now", (id) => adopt(uploadModel(kind, originOf(id).onnx))));
  const doubts = h("div");
  const element = field({ name, label }, select, [select, may("analyst") && upload, manage, caution, doubts]);
  select.value = shared && isOnServer(recall("model")) ? recall("model") : initial;
  let model = select.value ? await describeModel(select.value) : null;
  let inUse = model;

  function read() {
    if ((model?.id ?? "") !== select.value) throw new Problem("This model has not loaded. Choose it again.", name);
    if (model && model.kind !== kind) throw new Problem(WRONG_KIND[kind], name);
    return model;
  }

  function annotate() {
    manage.hidden = !model || model.bundled || !may("analyst");
    correct.hidden = !originOf(model?.id).correct;
    caution.hidden = !shared || model.kind !== kind || model.feature_file;
    fill(doubts, warnings(model?.warnings ?? []));
  }

  async function choose(event) {
    const id = select.value;
    select.ariaBusy = "true";
    try {
      const described = id ? await describeModel(id) : null;
      if (id !== select.value) return;
      model = described;
      annotate();
      if (read()?.id !== inUse?.id || !event) onChange?.(model);
      inUse = model;
      if (shared) remember("model", id);
    } catch (error) {
      showAtField(select.form, new Problem(messageOf(error), name));
    }
    select.ariaBusy = null;
  }

  function switchTo(id) {
    select.value = id;
    select.dispatchEvent(new Event("input", { bubbles: true }));
    return choose();
  }

  async function adopt(uploading) {
    const uploaded = await uploading;
    if (!uploaded) return;
    select.focus();
    if (!isOnServer(uploaded.id)) setModels([...models, uploaded]);
    if (shared && uploaded.kind === kind) uploads.dispatchEvent(new CustomEvent("adopt", { detail: uploaded.id }));
    else await switchTo(uploaded.id);
  }

  if (shared) uploads.addEventListener("adopt", (event) => switchTo(event.detail));
  uploads.addEventListener("change", () => {
    const id = select.value;
    fill(select, choices(kind, none)).value = id;
    if (id && !isOnServer(id)) switchTo(initial);
  });
  annotate();
  return { element, read };
}

function setModels(list) {
  models = list;
  uploads.dispatchEvent(new Event("change"));
}

function renameModel(id) {
  const name = textField({ name: "name", label: "Name", value: models.find((model) => model.id === id).name });
  async function submit(signal) {
    if (!name.read()) throw new Problem("Enter a name.", "name");
    const renamed = await send("PUT", `/models/${id}/name`, { name: name.read() }, signal);
    setModels(models.map((model) => (model.id === id ? renamed : model)));
  }
  return dialog({ title: "Rename the model", fields: name.element, action: "Save", submit });
}

const removeModel = (id) =>
  dialog({
    title: `Remove ${modelName(id)}?`,
    fields: h("p", {}, "Its records and certificates stay. To verify them, you will have to upload it again."),
    action: "Remove",
    async submit() {
      await request(`/models/${id}`, { method: "DELETE" });
      keepTable(id, null);
      setModels(models.filter((model) => model.id !== id));
    },
  });

function choices(usable, none) {
  const group = (kind) => {
    const members = models.filter((model) => model.kind === kind);
    return h("optgroup", { label: KINDS[kind] }, options(members.map((model) => [model.id, modelName(model.id)])));
  };
  return [none && options([["", none]]), [...new Set([usable, ...Object.keys(KINDS)])].map(group)];
}
