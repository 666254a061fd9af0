"""Input and output: files, and whatever else users pass as an image or a transform."""
