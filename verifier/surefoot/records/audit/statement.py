"""What an audit shows and what it does not, in the sentences that `verify` and the report share."""

from collections import Counter

from surefoot.claims.words import listing, noise_gaps, number
from surefoot.features.file import FeatureSet
from surefoot.inputs.explanations.item import Json
from surefoot.records.figures import percent


def untested_reach(summary: Json) -> int:
    """The number of judged rows that were not held to the rules."""
    return summary["checks"]["valid"]["of"] - summary["checks"]["reachable"]["of"]


def statement(head: Json, features: FeatureSet, counts: Counter[str]) -> list[str]:
    """What a verified audit says. `counts` are those of its checker."""
    summary, source, gaps = head["summary"], head["inputs"]["explanations"], noise_gaps(features.features)
    rows, robust, judged = summary["rows"], summary["outcomes"]["robust"], summary["checks"]["valid"]["of"]
    noise = "less than full noise" if gaps else f"noise on {head['noise']} features"
    noise += ", and only on changed features" if gaps and head["noise"] == "changed" else ""
    held = listing(f"{target!r} ({count})" for target, count in summary["targets"].items())
    kinds = listing(f"{kind} ({counts[kind]})" for kind in ("counterfactual", "semifactual") if counts[kind])
    alone, exempt = counts["no original"], untested_reach(summary) - counts["no original"]
    unchecked = {
        "that the applicant can reach the explanation, for {} of {} judged rows: they have no original.": alone,
        "the rules, for {} of {} judged rows: they are semi-factuals of the favourable decision.": exempt,
        "that no repair exists, for {} rows. That is a solver's word.": counts["unrefuted"],
    }
    groups = f", and the group of {counts['given group']} rows" if counts["given group"] else ""
    return [
        f"Audit: {robust} of {rows} explanations ({percent(robust, rows)}) are robust at δ = {number(head['delta'])}, "
        f"with {noise}.",
        *(f"NOT checked: full noise. {gap}" for gap in gaps),
        f"The decisions that they were held to: {held}. Their kinds: {kinds}.",
        *(f"NOT checked: {words.format(count, judged)}" for words, count in unchecked.items() if count),
        f"Its {counts['certificates']} certificates are true, and each claims what its row says.",
        "The rows' other findings, the outcomes and the totals are those that the model and the features give.",
        f"That these rows are all those of {source['name']} (SHA-256 {source['sha256']}) is the auditor's word. "
        f"So are each row's id, kind, target, point and original{groups}.",
        "Also the auditor's word: that a row is unknown, not found or unreadable; that a repair is the cheapest, or "
        "was not found; a radius's cap; the wording of reasons, problems and obstacles; timings; the files' names and "
        "the inputs' hashes; the settings of the search and of reading; the date and the versions.",
    ]
