// Requests to the public API. A request that needs a key waits for one, and is then sent again.

import { Problem } from "./problem.js";
import { withoutFlags } from "./words.js";

let keys = null;

/** `source.currentKey()` gives the key to send, if any, and `source.askForKey()` resolves once there is a new one. */
export const useKeys = (source) => (keys = source);

export const get = async (path, signal) => read(await request(path, { signal }));

/** `body` is an object to send as JSON, a form, or a file that holds JSON. */
export const post = (path, body, signal) => send("POST", path, body, signal);

export async function send(method, path, body, signal) {
  const headers = body instanceof FormData ? {} : { "Content-Type": "application/json" };
  const sent = body instanceof FormData || body instanceof Blob ? body : JSON.stringify(body);
  return read(await request(path, { method, headers, body: sent, signal }));
}

/** The objects of a JSON Lines answer, as they arrive. Leaving the loop ends the download. */
export async function* getLines(path, signal) {
  const reader = (await request(path, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    let rest = "";
    for (let chunk; !(chunk = await reader.read().catch(unreachable)).done;) {
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      for (const line of lines) yield JSON.parse(line);
    }
  } finally {
    await reader.cancel().catch(unreachable);
  }
}

export async function request(path, options = {}) {
  const key = keys.currentKey();
  const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(`/v1${path}`, { ...options, headers }).catch(unreachable);
  if (response.ok) return response;
  if (response.status === 401) {
    if (key === keys.currentKey()) await keys.askForKey();
    return request(path, options);
  }
  const details = await response.json().catch(() => ({}));
  const message = withoutFlags(details.detail ?? `The server answered ${response.status}.`);
  throw new Problem(message, details.field, response.status);
}

/** A multipart form of the entries that are given. A list repeats its name. */
export function formOf(entries) {
  const form = new FormData();
  for (const [name, values] of Object.entries(entries)) {
    for (const value of [values].flat()) if (value != null && value !== "") form.append(name, value);
  }
  return form;
}

const read = (response) => response.json().catch(unreachable);

function unreachable(error) {
  if (error.name === "AbortError") throw error;
  throw new Problem("No answer came from the server. Check that it is running, and that any chosen files still exist.");
}
