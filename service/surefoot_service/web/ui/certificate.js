// Certificates: taking one away, and having the server's checker go through one.

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { download } from "../lib/files.js";
import { sentence } from "../lib/format.js";
import { actionButton } from "./parts.js";
import { note, unknown, verdict } from "./states.js";

export function downloadCertificate({ certificate_id: id }, label = "Download certificate") {
  return id && actionButton(label, () => download(`certificate-${id.slice(0, 12)}.json`, `/certificates/${id}`));
}

/** The buttons for a result's certificate, or why it has none. */
export function certificateActions(result) {
  if (!result.certificate_id) {
    return result.evidence === "solver" && note("This rests on a solver’s word, so it has no certificate.");
  }
  const verify = async () => verification(await post("/verify", { certificate: result.certificate_id }));
  return [downloadCertificate(result), actionButton("Verify it", verify)];
}

export function verification({ status, reason, statement, model }) {
  if (status === "unknown") return unknown("the check did not finish", reason);
  if (status !== "verified") return verdict("refuted", "Rejected: do not rely on this certificate", sentence(reason));
  const checked = h("span", { class: "remark" }, `Checked afresh against the model ${model}.`);
  return verdict("proved", "Verified: this certificate is true", ...statement, checked);
}
