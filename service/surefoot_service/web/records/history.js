// The records of one kind on the server, a page at a time. It keeps up with those that are unfinished.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { capital, count } from "../lib/format.js";
import { refreshModels } from "../ui/models.js";
import { actions, card, table } from "../ui/parts.js";
import { failure, waiting } from "../ui/states.js";
import { filesOf, modelOf, startOf } from "./parts.js";
import { isUnfinished } from "./progress.js";

const PAGE = 10;
const POLL_MS = 2000;
const HEADINGS = ["Started", "Files", "Model", "Noise", "Size", "State"];

export function recordList(kind) {
  const slot = h("div", { class: "records" }, waiting("Loading…"));
  const turn = (label, by) => h("button", { type: "button", hidden: true, onclick: () => refresh(offset + by) }, label);
  const [newer, older] = [turn("Newer", -PAGE), turn("Older", PAGE)];
  let [offset, shown, timer, latest] = [0, null, null, 0];

  function cells(record) {
    const link = h("a", { href: `#${kind}/${record.id}` }, startOf(record));
    return [
      link,
      filesOf(record),
      modelOf(record),
      `δ\u00a0=\u00a0${record.settings.delta ?? "none"}`,
      count(record.total, "row").replace(" ", "\u00a0"),
      capital(record.state),
    ];
  }

  /** The table is drawn again only if it differs, which would take the focus away. */
  function show(records) {
    const page = records.slice(0, PAGE);
    const content = page.length
      ? table(`${capital(kind)}s`, HEADINGS, page.map(cells))
      : h("p", { class: "remark" }, "None yet.");
    if (!(shown?.isConnected && shown.isEqualNode(content))) fill(slot, (shown = content));
    [newer.hidden, older.hidden] = [offset === 0, records.length <= PAGE];
    if (page.some(isUnfinished)) timer = setTimeout(refresh, POLL_MS);
  }

  async function refresh(from = offset) {
    const mine = ++latest;
    clearTimeout(timer);
    try {
      const records = await get(`/${kind}s?limit=${PAGE + 1}&offset=${from}`);
      await refreshModels();
      if (mine !== latest) return;
      offset = from;
      show(records);
    } catch (error) {
      if (mine === latest)
        fill(
          slot,
          failure(error, () => refresh(from)),
        );
    }
  }

  return { element: card(`Earlier ${kind}s`, slot, actions(newer, older)), refresh };
}
