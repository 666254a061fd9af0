"""Generated images: the demo's pair, the `phantom` that made it, and the manual's `samples`."""
