"""A collision model that is learned from a query's own checks, as they come."""
