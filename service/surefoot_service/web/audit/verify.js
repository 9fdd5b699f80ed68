// Verifies a certificate as soon as it is dropped in.

import { fill, h } from "../lib/dom.js";
import { Problem } from "../lib/problem.js";
import { verification } from "../ui/certificate.js";
import { fileField } from "../ui/drop.js";
import { clearErrors, showAtField } from "../ui/fields.js";
import { card } from "../ui/parts.js";
import { cancellable, messageOf } from "../ui/states.js";

export function verifyCard() {
  const hint =
    "Or a record’s zip. The checker works through the proof again, without trusting the search that made it.";
  const file = fileField({ name: "certificate", label: "Certificate", hint, onChange: verify });
  const slot = h("div");
  const element = card("Verify a certificate", file.element, slot);
  let running = null;

  async function verify(chosen) {
    running?.abort();
    const { signal } = (running = new AbortController());
    clearErrors(element);
    fill(slot, chosen && cancellable(slot, "Checking the proof…", running));
    if (!chosen) return;
    try {
      fill(slot, await verification(chosen, signal));
    } catch (error) {
      if (signal.aborted) return;
      fill(slot);
      showAtField(element, new Problem(messageOf(error), "certificate"));
    }
  }

  return element;
}
