"""The views of the Model page, and what they share with the Any table page."""
