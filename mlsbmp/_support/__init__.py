"""Files, checks on input, and other plumbing that the whole package uses."""
