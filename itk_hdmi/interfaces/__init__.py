"""The ways in: the criterion alone, the ITK metric, the SimpleITK method and the command line."""
