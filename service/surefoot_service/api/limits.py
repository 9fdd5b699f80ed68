"""The limits that the service states. docs/http.md lists them."""

MIB = 1 << 20

MAX_TIMEOUT = 600.0
MAX_NESTING = 64
MAX_CONTAINERS = 50_000
MAX_VALUES = 2_000_000
MAX_AUDIT_ROWS = 100_000
MAX_UNFINISHED_AUDITS = 16
MAX_BATCH_ROWS = 20_000
MAX_BATCHES = 8
MAX_FURTHER_MODELS = 4
MAX_EXTERNAL_FILES = 64
READ_SECONDS = 120.0
AUDIT_READ_SECONDS = 600.0
ABANDONED_SECONDS = 2.0
MAX_UNZIPPED_BYTES = 1024 * MIB
MAX_ZIPPED_FILES = 200_000
RETRY_AFTER_SECONDS = 1
AUDIT_RETRY_AFTER_SECONDS = 30

BODY_BYTES = {
    **dict.fromkeys(("/v1/models", "/v1/drafts"), 256 * MIB),
    **dict.fromkeys(("/v1/audits", "/v1/portfolios", "/v1/comparisons", "/v1/points"), 64 * MIB),
    **dict.fromkeys(("/v1/verify", "/v1/verify/bundle"), 64 * MIB),
    "/v1/images/check": 32 * MIB,
    "/v1/images/relight": 32 * MIB,
    "/v1/batch": 32 * MIB,
    "/v1/policies/explain": 16 * MIB,
}

PARSED_BY_A_WORKER = ("/v1/verify",)
"""The counts of containers and values spare the event loop, so they do not apply to these routes."""

TAKES_A_TABLE = ("/v1/policies/explain",)
"""Only the body's size limits the values here, as its rows may be wide."""


def body_limit(path: str) -> int:
    return BODY_BYTES.get(path, MIB)
