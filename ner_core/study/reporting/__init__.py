"""Statistics, claims, tables, plots and the HTML report."""
