"""Planning problems: the interface, and the kinds that come with the package."""
