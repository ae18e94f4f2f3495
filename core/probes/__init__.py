"""What to compute: where to read, through which lens, under which interventions."""
