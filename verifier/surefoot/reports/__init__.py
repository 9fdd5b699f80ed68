"""Views of results and records: reports, sheets and letters. Nothing below reads them."""
