"""HTML pages, charts and exports, made from result tables alone."""
