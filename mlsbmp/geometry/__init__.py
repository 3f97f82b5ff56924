"""Shapes, and exact distances between them."""
