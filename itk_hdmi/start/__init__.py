"""Finding where a pair lies: the search among all poses, and the descent that chooses among its peaks."""
