"""What is written to disk: a result's folder, its summary and its pictures."""
