"""An arm's query from its ends to a proven path, in one call of compiled code."""
