"""Plans the fixes of a report, applies them in memory and checks again."""
