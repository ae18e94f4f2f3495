"""From the residual stream to grids and word scores."""
