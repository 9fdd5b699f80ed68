// A field for files, which can be chosen or dropped on it.

import { fill, h } from "../lib/dom.js";
import { Problem } from "../lib/problem.js";
import { field, showAtField } from "./fields.js";

export function fileField({ multiple = false, onChange, ...labels }) {
  const input = h("input", { type: "file", multiple, onchange: changed });
  const words = h("span");
  const remove = h("button", { type: "button", class: "link", "aria-label": `Remove ${labels.label}` }, "Remove");
  const zone = h("div", { class: "drop" }, input, words, remove);
  const element = field(labels, input, zone);

  function show() {
    const names = [...input.files].map((file) => file.name).join(", ");
    fill(words, names || ["Drop a file here, or ", h("u", {}, "choose one")]);
    zone.classList.toggle("filled", Boolean(names));
    remove.hidden = !names;
  }

  function changed() {
    show();
    onChange?.(input.files[0]);
  }

  function write(files) {
    const transfer = new DataTransfer();
    for (const file of files) transfer.items.add(file);
    input.files = transfer.files;
    show();
  }

  function choose(files) {
    write(files);
    for (const type of ["input", "change"]) input.dispatchEvent(new Event(type, { bubbles: true }));
  }

  remove.addEventListener("click", () => {
    choose([]);
    input.focus();
  });
  zone.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    const { files } = event.dataTransfer;
    if (multiple || files.length === 1) return choose(files);
    const fault = `This takes one file, and ${files.length} were dropped. Drop each on its own field.`;
    showAtField(element.parentElement, new Problem(fault, labels.name));
  });
  show();

  return {
    element,
    write,
    files: () => [...input.files],
    required() {
      if (!input.files.length) throw new Problem("Choose a file.", labels.name);
      return input.files[0];
    },
  };
}
