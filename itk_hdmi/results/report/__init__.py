"""The pictures and pages by which a person checks a result."""
