"""Sphinx's settings. The API pages are generated from the installed package."""

import mlsbmp

project = "mlsbmp"
release = mlsbmp.__version__
project_copyright = "the mlsbmp contributors"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinxcontrib.mermaid"]
html_theme = "furo"
html_title = project

# Headings get the anchors, and diagrams the fences, that they have on GitHub.
myst_heading_anchors = 3
myst_fence_as_directive = ["mermaid"]

autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order = "groupwise"
autodoc_typehints_format = "short"
autodoc_preserve_defaults = True
autodoc_inherit_docstrings = False  # Those of OMPL's bindings are C++ signatures.
napoleon_use_ivar = True  # Or a field that the docstring describes would be listed twice.
python_maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"
