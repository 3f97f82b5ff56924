"""The package's recipes, by method. ``registry.RECIPES`` names each one."""
