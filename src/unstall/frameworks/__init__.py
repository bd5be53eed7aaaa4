"""What the analysis knows about each framework, as declarations."""
