"""The draft as TOML. Names and values come from the user's data, so all of them are escaped."""

import textwrap
from collections.abc import Sequence
from typing import Any

from surefoot.features.feature import folded
from surefoot.graph.file import ModelFile
from surefoot.inputs.draft.guess import Guess
from surefoot.inputs.draft.survey import Summary

WIDTH = 118
_FAVOURABLE = {"good", "approved", "approve", "accepted", "accept", "granted", "paid", "pass", ">50k"}
_GUIDE = """\
Ranges are what the data shows. They size the noise (a share of max - min) and the cost of a change.
Data cannot show what a person is able to change, so go through the features, and set:
  change = "none", "up", "down" or "any"
  max_change = 12      the largest move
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
    if likely := [name for name in classes if folded(name) in _FAVOURABLE] or classes[1:] * (len(classes) == 2):
        keys["favourable"] = likely[0]
        comments["favourable"] = "a guess: the class that plans aim for"
    return Guess(keys, comments)


def toml_text(heading: Sequence[str], model: Guess, features: Sequence[Guess]) -> str:
    top = "\n".join(textwrap.fill(_escaped(paragraph), WIDTH) for paragraph in heading)
    options = ["max_features_changed = 3"]
    options += ["threshold = 0.5"] if "favourable" in model.keys else ['favourable = "the class that plans aim for"']
    parts = [
        _comment(f"{top}\n\n{_GUIDE}"),
        _table("[model]", model) + "\n" + _comment("\n".join(options)),
        *(_table("[[feature]]", feature) for feature in features),
        _comment(_RULE_EXAMPLE),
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
    return repr(int(value) if value == int(value) and abs(value) < 2**53 else value)


def _escaped(text: str) -> str:
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08X}" for letter in text)
