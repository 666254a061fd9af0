"""Each job from start to finish, such as a pair, a group, a series or a template."""
