"""The shipped guide for any arm: ``arm-guide``."""
