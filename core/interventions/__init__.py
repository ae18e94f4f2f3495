"""Changes to the residual stream. None imports torch, so that the app can name them."""
