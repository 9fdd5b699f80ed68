// Uploading a model: with its feature file, or with a table from which one is drafted.

import { formOf, post } from "../lib/api.js";
import { Problem } from "../lib/problem.js";
import { dialog } from "./dialog.js";
import { draftForm } from "./draft.js";
import { fileField } from "./drop.js";
import { checkField, encodingField, moreOptions, textField } from "./fields.js";
import { keepTable } from "./tables.js";

/** What is known, until a reload, of the models uploaded here: their `onnx` file, and how to `correct` their draft. */
const origins = new Map();

export const originOf = (id) => origins.get(id) ?? {};

/** Resolves with the model's description, or with null. `known` is an ONNX file to start from. */
export function uploadModel(kind, known) {
  const onnx = fileField({ name: "onnx", label: "ONNX file" });
  const name = textField({ name: "name", label: "Name (optional)", hint: "By default, the file’s." });
  const points = fileField({
    name: "points",
    label: "Table of people (optional)",
    hint: "Such as the training data. They become the applicants, and a feature file is drafted from them.",
    onChange: (file) => (like.element.hidden = !file),
  });
  const like = checkField({
    name: "like",
    label: "Keep the table on the server",
    hint: "Reasons, and plans near real people, need it. It is never served.",
    checked: true,
  });
  const features = fileField({
    name: "features",
    label: "Feature file (optional)",
    hint: "TOML that names the inputs and classes, and says what a person can change. In place of a draft.",
  });
  const data = fileField({
    name: "data",
    label: "External data (optional)",
    hint: "Only if the weights are in files beside the ONNX file.",
    multiple: true,
  });
  const encoding = encodingField();
  let draft = null;

  async function submit(signal) {
    const [file, [table]] = [onnx.required(), points.files()];
    const graph = {
      onnx: name.read() ? new File([file], name.read().replace(/[/\\]/g, "-")) : file,
      data: data.files(),
    };

    const drafting = table && !features.files().length;
    const correct = () => draft(register);

    async function register(featureFile, until) {
      const model = await post(
        "/models",
        formOf({ ...graph, features: featureFile, like: like.read() ? table : null }),
        until,
      );
      if (table) keepTable(model.id, table);
      origins.set(model.id, { onnx: graph.onnx, correct: drafting && correct });
      return model;
    }

    if (!drafting) return register(features.files(), signal);
    draft ??= draftForm(await post("/drafts", formOf({ ...graph, points: table, encoding: encoding.read() }), signal));
    const model = await correct();
    if (!model) throw new Problem("The draft is not saved, so there is no model yet. “Upload” leads back to it.");
    return model;
  }

  for (const source of [onnx, points, data, encoding]) source.element.addEventListener("input", () => (draft = null));
  if (known) onnx.write([known]);
  like.element.hidden = true;
  points.element.hidden = kind !== "tabular";
  const fields = [
    onnx.element,
    points.element,
    like.element,
    features.element,
    name.element,
    moreOptions(data.element, encoding.element),
  ];
  return dialog({ title: "Upload a model", fields, action: "Upload", submit });
}
