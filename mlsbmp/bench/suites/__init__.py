"""A module for each ``mlsbmp bench SUITE``. Its function ``command`` is what the CLI runs."""
