"""Pictures: reading them, their codes for a method that takes columns, and the sheets that show a result."""
