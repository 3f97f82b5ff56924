"""The one step that can call a path valid."""
