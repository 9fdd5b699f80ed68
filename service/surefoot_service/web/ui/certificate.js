// Certificates: taking one away, and having the server's checker go through one.

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { download } from "../lib/files.js";
import { sentence } from "../lib/format.js";
import { modelName } from "./models.js";
import { actionButton, bullets, disclosure } from "./parts.js";
import { unknown, verdict } from "./states.js";

const ON_SOLVER = "This rests on a solver’s word, so it has no certificate.";

export function downloadCertificate({ certificate_id: id }, label = "Download certificate") {
  return id && actionButton(label, () => download(`certificate-${id.slice(0, 12)}.json`, `/certificates/${id}`));
}

/** The buttons for a result's certificate, or why it has none. */
export function certificateActions(result) {
  if (!result.certificate_id) {
    return result.evidence === "solver" && h("p", { class: "remark" }, ON_SOLVER);
  }
  const verify = async () => verification(await post("/verify", { certificate: result.certificate_id }));
  return [downloadCertificate(result), actionButton("Verify it", verify)];
}

export function verification({ status, reason, statement, model }) {
  if (status === "unknown") return unknown("the check did not finish", reason);
  if (status !== "verified") return verdict("refuted", "Rejected: do not rely on this certificate", sentence(reason));
  const [claim, ...terms] = statement;
  const details = disclosure("The claim in full, and what it assumes", bullets(terms));
  const checked = `Checked afresh against ${modelName(model)}, with the feature definitions in the certificate.`;
  return h("div", { class: "stack" }, verdict("proved", "Verified: this certificate is true", claim, checked), details);
}
