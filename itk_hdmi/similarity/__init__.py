"""From images to a value and its forces: the levels of a problem, their samples, and the criterion on them."""
