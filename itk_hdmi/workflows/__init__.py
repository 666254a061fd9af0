"""Whole jobs: a pair, a group and a cohort."""
