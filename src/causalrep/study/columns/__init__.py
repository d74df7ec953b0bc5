"""What the cells of a column mean: numbers, answers, categories, or codes for a skipped answer."""
