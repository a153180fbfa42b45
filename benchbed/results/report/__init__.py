"""One HTML page of boards and plots, with each plot also as SVG and PDF."""
