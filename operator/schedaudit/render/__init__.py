"""This package renders results as text, JSON, SARIF, Markdown and HTML."""
