"""Results as tables, charts and heatmaps, which the terminal, figures and pages render."""
