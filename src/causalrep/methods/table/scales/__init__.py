"""`scales`: the scales of a questionnaire, their hierarchy, and the graph among them."""
