"""How far a result can be trusted: its uncertainty and its verdict."""
