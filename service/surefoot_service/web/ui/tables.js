// The tables of people in use, by the id of the model that they came with. The latest small ones outlast a reload.

import { bytesOf, dataUrlOf } from "../lib/files.js";
import { recall, remember } from "../lib/memory.js";

/** In Base64, about half of what a tab may store. */
export const KEPT_BYTES = 2e6;

const tables = new Map(
  (recall("tables") ?? []).map(([id, name, data, about]) => [id, new File([bytesOf(data)], name, about)]),
);
let storing = Promise.resolve();

export const tableOf = (id) => tables.get(id);

/** Without a `file`, forget the table. */
export function keepTable(id, file) {
  tables.delete(id);
  if (file) tables.set(id, file);
  storing = storing.then(store).catch(() => remember("tables", []));
}

async function store() {
  const kept = [];
  let room = KEPT_BYTES;
  for (const [id, file] of [...tables].reverse()) {
    if (file.size > room) continue;
    room -= file.size;
    kept.unshift([id, file.name, await dataUrlOf(file), { lastModified: file.lastModified }]);
  }
  remember("tables", kept);
}
