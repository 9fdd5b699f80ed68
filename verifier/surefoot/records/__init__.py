"""Records: folders of results and certificates under one manifest, which can be resumed and verified."""
