"""The language map: which language each token belongs to."""
