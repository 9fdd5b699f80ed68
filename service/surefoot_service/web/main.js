// Shows the view that the address names. A view is built once, and keeps its state while another is shown.

import { auditView } from "./audit/view.js";
import { comparisonView } from "./comparison/view.js";
import { useKeys } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { learnRole } from "./lib/role.js";
import { planView } from "./plan/view.js";
import { policyView } from "./policy/view.js";
import { portfolioView } from "./portfolio/view.js";
import { signsView } from "./signs/view.js";
import { askForKey, currentKey } from "./ui/key.js";
import { load } from "./ui/states.js";

const VIEWS = new Map([
  ["#plan", planView],
  ["#signs", signsView],
  ["#audit", auditView],
  ["#policy", policyView],
  ["#portfolio", portfolioView],
  ["#comparison", comparisonView],
]);
const built = new Map();

function show() {
  const [named] = location.hash.split("/");
  const hash = VIEWS.has(named) ? named : "#plan";
  if (!built.has(hash)) {
    const view = h("div", { id: `${hash.slice(1)}-view` });
    built.set(hash, view);
    document.querySelector("main").append(view);
    load(view, "Loading…", () => learnRole().then(VIEWS.get(hash)));
  }
  for (const [name, view] of built) view.hidden = name !== hash;
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === hash ? "page" : "false");
    if (link.hash === hash) document.title = `${link.textContent} · Surefoot`;
  }
}

/** A file that misses its field would otherwise replace the page, and all that was typed. */
function ignoreFiles(event) {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
}

useKeys({ currentKey, askForKey });
addEventListener("dragover", ignoreFiles);
addEventListener("drop", ignoreFiles);
addEventListener("hashchange", show);
show();
