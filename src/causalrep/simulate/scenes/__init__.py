"""Pictures with a known truth. Every factor is continuous, and every mechanism has noise of its own."""
