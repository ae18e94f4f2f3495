"""The tabs, and the parts that they are composed of."""
