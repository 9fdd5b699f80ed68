// The frame of a view that makes records: its form, the open record, whose address is #KIND/ID, and the earlier ones.

import { formOf, post } from "../lib/api.js";
import { refreshModels } from "../ui/models.js";
import { workspace } from "../ui/workspace.js";
import { recordList } from "./history.js";
import { follow } from "./progress.js";

/** `read()` gives the form's entries, and `finished(record, signal, show)` shows one. The rest is the workspace's. */
export function recordView({ kind, finished, after, ...frame }) {
  const list = recordList(kind);
  let opened = null;

  /** A job of its own, so that "Try again" after a lost connection does not start the work twice. */
  function open(id) {
    opened = id;
    view.run(`Opening the ${kind}…`, async (signal, show) => {
      const record = await follow(kind, id, signal, show, list.refresh);
      if (record) await refreshModels(signal);
      if (record) await finished(record, signal, show);
    });
  }

  function openNamed() {
    const [hash, id] = location.hash.split("/");
    if (hash !== `#${kind}`) return;
    if (id && id !== opened) open(id);
    else if (opened) history.replaceState(null, "", `#${kind}/${opened}`);
    list.refresh();
  }

  async function answer(entries, signal) {
    opened = null;
    const { id } = await post(`/${kind}s`, formOf(entries), signal);
    if (location.hash.startsWith(`#${kind}`)) history.pushState(null, "", `#${kind}/${id}`);
    open(id);
  }

  const view = workspace({
    ...frame,
    action: `Start the ${kind}`,
    busy: "Reading the files…",
    after: [after, list.element],
    answer,
  });
  addEventListener("hashchange", openNamed);
  if (location.hash.startsWith(`#${kind}`)) openNamed();
  else list.refresh();
  return view;
}
