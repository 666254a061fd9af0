"""From images and transforms to a value and forces: samples, features, measure, and the way back."""
