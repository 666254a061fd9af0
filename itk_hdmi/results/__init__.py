"""What a registration gives back, all that it carries, and how it is stored and opened."""
