"""Pages, charts and exports, made from tables alone."""
