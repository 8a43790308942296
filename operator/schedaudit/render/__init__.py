"""This package renders results as text, SARIF, Markdown and HTML. The models in `api` write their own JSON."""
