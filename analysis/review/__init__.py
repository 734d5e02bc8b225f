"""A design review as text, as Markdown and as a page."""
