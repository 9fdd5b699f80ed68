// Uploading a model: with its feature file, or with a table from which one is drafted.

import { formOf, post } from "../lib/api.js";
import { Problem } from "../lib/problem.js";
import { dialog } from "./dialog.js";
import { correctDraft } from "./draft.js";
import { fileField } from "./drop.js";
import { checkField, encodingField, moreOptions, textField } from "./fields.js";

const tables = new Map();

/** The table that a model was uploaded with. It is known only until the page is reloaded. */
export const tableOf = ({ id }) => tables.get(id);

/** Resolves with the model's description, or with null. */
export function uploadModel(kind) {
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

  async function submit(signal) {
    const [file, [table]] = [onnx.required(), points.files()];
    const graph = {
      onnx: name.read() ? new File([file], name.read().replace(/[/\\]/g, "-")) : file,
      data: data.files(),
    };

    async function register(featureFile, until) {
      const model = await post(
        "/models",
        formOf({ ...graph, features: featureFile, like: like.read() ? table : null }),
        until,
      );
      tables.set(model.id, table);
      return model;
    }

    if (!table || features.files().length) return register(features.files(), signal);
    const draft = await post("/drafts", formOf({ ...graph, points: table, encoding: encoding.read() }), signal);
    const model = await correctDraft(draft, register);
    if (!model) throw new Problem("The draft was not saved, so there is no model yet.");
    return model;
  }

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
