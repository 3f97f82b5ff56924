"""What all planners share: their interface, the query, and the search that each falls back on."""
