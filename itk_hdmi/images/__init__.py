"""Images as users give them, and as the criterion reads them."""
