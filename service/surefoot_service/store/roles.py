"""What the holder of an API key may do."""

from enum import StrEnum

DEFAULT_TEAM = "default"
"""Has all that was stored before there were teams, and all that a server without keys stores."""


class Role(StrEnum):
    """Each role may do all that the ones before it may."""

    AUDITOR = "auditor"
    ANALYST = "analyst"
    ADMIN = "admin"

    def covers(self, other: "Role") -> bool:
        order = list(Role)
        return order.index(self) >= order.index(other)
