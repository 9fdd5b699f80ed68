// The API key: asked for when the server wants one, and kept until the tab is closed.

import { h } from "../lib/dom.js";
import { Problem } from "../lib/problem.js";
import { dialog } from "./dialog.js";
import { field } from "./fields.js";

const STORED_AS = "surefoot-key";
const forget = document.querySelector("#forget-key");
let asking = null;

export const currentKey = () => sessionStorage.getItem(STORED_AS);

/** Resolves once a key has been entered. Requests that are refused together share one dialog. */
export function askForKey() {
  asking ??= ask().finally(() => (asking = null));
  return asking;
}

async function ask() {
  const input = h("input", { type: "password", autocomplete: "off" });
  const hint = "Whoever runs this server can make one for you. It is kept until you close this tab.";
  const key = await dialog({
    title: "This server needs a key",
    fields: field({ name: "key", label: "API key", hint }, input),
    action: "Continue",
    submit: () => accepted(input.value.trim()),
  });
  if (!key) throw new Problem("This server needs an API key. Try again to enter one.");
  sessionStorage.setItem(STORED_AS, key);
  forget.hidden = false;
}

async function accepted(key) {
  if (!/^[!-~]+$/.test(key)) throw new Problem("Paste the whole key. It has no spaces or accented letters.", "key");
  const response = await fetch("/v1/role", { headers: { Authorization: `Bearer ${key}` } }).catch(() => null);
  if (!response) throw new Problem("No answer came from the server. Check that it is running.");
  if (response.status === 401) throw new Problem("This key is unknown or has been revoked.", "key");
  return key;
}

forget.hidden = !currentKey();
forget.addEventListener("click", () => {
  sessionStorage.clear();
  location.reload();
});
