"""Training: one loop, and a recipe for each method. Only this package imports torch."""
