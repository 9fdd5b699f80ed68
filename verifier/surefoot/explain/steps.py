"""A change to a feature, in the user's words."""

from surefoot.claims.words import number
from surefoot.features.actions import distance
from surefoot.features.feature import Feature, Value


def step_words(feature: Feature, before: Value, after: Value) -> str:
    """Such as "lower revolving balance from 71 to 38". The numbers stand in full, as those are the ones proved."""
    verb = "change" if not feature.is_number else "raise" if distance(feature, before, after) > 0 else "lower"
    return f"{verb} {feature.label} from {number(before)} to {number(after)}"
