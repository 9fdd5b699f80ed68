// Files on their way in and out of the browser.

import { request } from "./api.js";
import { h } from "./dom.js";

const KEEP_URL_MS = 60_000;

/** Save text or a Blob under a name. */
export function save(name, content) {
  const url = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), KEEP_URL_MS);
}

/** Save an answer of the API. A plain link would not carry the key. */
export const download = async (name, path, signal) => save(name, await (await request(path, { signal })).blob());

/** Print `content` alone, in place of the page, and come back to the same place. */
export function printOnly(content) {
  const sheet = h("div", { class: "sheet" }, content);
  document.querySelector(".sheet")?.remove();
  document.body.append(sheet);
  const top = scrollY;
  function restore() {
    sheet.remove();
    requestAnimationFrame(() => scrollTo({ top }));
  }
  addEventListener("afterprint", restore, { once: true });
  print();
}

export const bytesOf = (dataUrl) => Uint8Array.from(atob(dataUrl.split(",")[1]), (char) => char.charCodeAt(0));

export const dataUrlOf = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
