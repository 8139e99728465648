"""An attempt's life: its claim, its output, its result, and any retry."""
