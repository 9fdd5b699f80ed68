// Certificates: taking one away, and having the server's checker go through one.

import { formOf, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { download } from "../lib/files.js";
import { sentence } from "../lib/format.js";
import { withoutFlags } from "../lib/words.js";
import { modelName, refreshModels } from "./models.js";
import { actionButton, bullets, disclosure } from "./parts.js";
import { unknown, verdict } from "./states.js";

const ON_SOLVER = "This rests on a solver’s word, so it has no certificate.";

export function downloadCertificate({ certificate_id: id }, label = "Download certificate") {
  return (
    id &&
    actionButton(label, (signal) => download(`certificate-${id.slice(0, 12)}.json`, `/certificates/${id}`, signal))
  );
}

/** The buttons for a result's certificate, or why it has none. */
export function certificateActions(result, model) {
  if (!result.certificate_id) {
    return result.evidence === "solver" && h("p", { class: "remark" }, ON_SOLVER);
  }
  const verify = (signal) => verification({ certificate: result.certificate_id, model }, signal);
  return [downloadCertificate(result), actionButton("Verify it", verify)];
}

/** Green is only for a proof whose terms are those of the model's own feature file, and that is checked in full. */
export async function verification(body, signal) {
  const isBundle = body instanceof File && /\.zip$/i.test(body.name);
  const what = isBundle ? "record" : "certificate";
  const request = isBundle ? ["/verify/bundle", formOf({ bundle: body })] : ["/verify?compare=true", body];
  const { status, reason, statement, model, difference, unchecked } = await post(...request, signal);
  if (status === "unknown") return unknown(`this ${what} was not checked in full`, reason);
  if (status !== "verified")
    return verdict("refuted", `Rejected: do not rely on this ${what}`, sentence(withoutFlags(reason)));
  await refreshModels(signal);
  const [claim, ...terms] = statement.map(withoutFlags);
  const checked = `Checked afresh against ${modelName(model)}.`;
  const doubt = `The proof holds only under the ${what}’s own classes, ranges and noise, which may not be the real ones.`;
  const heading = difference
    ? verdict("unknown", "True only on its own terms", sentence(withoutFlags(difference)), doubt, checked)
    : unchecked.length
      ? verdict("unknown", "Checked only in part", "It also speaks of a model that is not on this server.", checked)
      : verdict(
          "proved",
          `Verified: this ${what} is true`,
          claim,
          `${checked} It agrees with that model’s feature file.`,
        );
  const details = disclosure("The claim in full, and what it assumes", bullets([claim, ...terms]));
  return h("div", { class: "stack" }, heading, details);
}
