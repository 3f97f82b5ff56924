"""``attach``: learned components in a user's own OMPL script."""
