"""Learn what a building normally uses, and find what is not normal."""
