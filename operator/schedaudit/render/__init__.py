"""From results to text, JSON, SARIF, Markdown and HTML."""
