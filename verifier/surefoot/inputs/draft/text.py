"""The draft as TOML. Names and values come from the user's data, so all of them are escaped."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from surefoot.features.feature import folded, shown
from surefoot.graph.file import ModelFile
from surefoot.inputs.draft.guess import Guess
from surefoot.inputs.draft.survey import Summary

WIDTH = 118
_FAVOURABLE = {"good", "approved", "approve", "accepted", "accept", "granted", "paid", "pass", ">50k"}
_GUIDE = """\
Ranges are what the data shows. They size the noise, as a share of max - min.
Data cannot show what a person is able to change, so check each guess, and set:
  change = "none", "up", "down" or "any"
  max_change = 12      the largest move
  protected = true     for what the law protects
  with_time = 1        for what grows by so much in each unit of [time]
  noise = 0            for a value that is known exactly
  cost = 0.1           the cost of one unit, or of a new category
  step = 50            for a number that moves in steps
  type = "ordinal"     for a category whose values are listed in order
Keep the features in this order: it is the order of the model's inputs."""
_RULE_EXAMPLE = """\
Rules that every plan must obey are linear comparisons, over names and change(name). For example:
[[rule]]
when = "housing == 'own'"
require = "change(age) >= change(years_employed)\""""


def guess_classes(model_file: ModelFile, label: Summary | None) -> Guess:
    """The `[model]` table."""
    comments = {}
    if model_file.classes:
        classes = list(model_file.classes)
    elif label and not label.is_numeric:
        classes = sorted(label.words)
        comments["classes"] = f"a guess: the values of {label.name}, sorted. They must be in the model's output order"
    else:
        classes = list(map(str, range(max(model_file.network.outputs, 2))))
        comments["classes"] = "in the model's output order. Give them names"
    keys: dict[str, Any] = {"classes": classes}
    keys["favourable"] = next((name for name in classes if folded(name) in _FAVOURABLE), classes[-1])
    comments["favourable"] = "a guess: the class that plans aim for"
    return Guess(keys, comments)


def guess_range(amount: float) -> Guess:
    """The `[model]` table of a regressor."""
    warning = (
        f"The model seems to predict an amount, and the draft aims for {shown(amount)} or more, its median. "
        "Set the target_range that you need; or, if it is a classifier, replace that key by classes and favourable."
    )
    return Guess({"target_range": [amount, math.inf]}, {"target_range": "a guess: the upper half"}, [warning])


def toml_text(
    heading: Sequence[str],
    model: Guess,
    features: Sequence[Guess],
    time: Guess | None = None,
    rules: Sequence[Guess] = (),
) -> str:
    top = "\n".join(textwrap.fill(_escaped(paragraph), WIDTH) for paragraph in heading)
    options = ["max_features_changed = 3"]
    options += ["threshold = 0.5"] * (len(model.keys.get("classes", ())) == 2)
    parts = [
        _comment(f"{top}\n\n{_GUIDE}"),
        _table("[model]", model) + "\n" + _comment("\n".join(options)),
        *([_table("[time]", time)] if time else []),
        *(_table("[[feature]]", feature) for feature in features),
        _comment(_RULE_EXAMPLE),
        *(_table("[[rule]]", rule) for rule in rules),
    ]
    return "\n\n".join(parts) + "\n"


def _comment(text: str) -> str:
    return "\n".join(f"# {line}".rstrip() for line in text.split("\n"))


def _table(title: str, guess: Guess) -> str:
    lines = [title]
    for key, value in guess.keys.items():
        line = f"{key} = {_value(value)}"
        if len(line) > WIDTH and isinstance(value, list):
            line = f"{key} = [\n" + "".join(f"    {_value(item)},\n" for item in value) + "]"
        lines.append(line + (f"  # {_escaped(guess.comments[key])}" if key in guess.comments else ""))
    return "\n".join(lines)


def _value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str):
        return '"' + _escaped(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'
    if isinstance(value, bool):
        return str(value).lower()
    return repr(int(value) if abs(value) < 2**53 and value == int(value) else value)


def _escaped(text: str) -> str:
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08X}" for letter in text)
