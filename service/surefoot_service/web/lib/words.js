// The server's sentences in the page's terms: fields in place of flags, and labels in place of column names.

const FLAGS = [
  [/ such as --encoding /g, " under “More options”, such as "],
  [/ Give them with --originals\./g, " Choose them as “Applicants”."],
  [/\(--scaler FILE\)/g, "(under “More options”)"],
  [/say --trust-units/g, "tick “Trust the units” under “More options”"],
  [/\(--target\)/g, "(“Decision to reach”)"],
  [/Give --target-range( LOW HIGH)?/g, "Fill in “Amount to reach”"],
  [/give (it|that) with --also/gi, "upload that model"],
  [/the given feature file/g, "its model’s feature file"],
  [/\. --redraw [^.]*/g, ""],
  [/`surefoot init` drafts/g, "“Upload a model”, with a table of people, drafts"],
];

export const withoutFlags = (text) => FLAGS.reduce((words, [flag, field]) => words.replace(flag, field), text);

export const labelOf = ({ features }, name) => features.find((feature) => feature.name === name)?.label ?? name;

/** A label that is already there stays, even if it holds a name. */
export function labelled({ features }, text) {
  const labels = new Map([
    ...features.map((one) => [one.label, one.label]),
    ...features.map((one) => [one.name, one.label]),
  ]);
  const longestFirst = [...labels.keys()].sort((one, other) => other.length - one.length);
  const any = longestFirst.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  return any ? text.replace(new RegExp(`(?<!\\w)(${any})(?!\\w)`, "g"), (word) => labels.get(word)) : text;
}
