"""Text tables: their cells, and which rows are titles, the heading and the body."""
