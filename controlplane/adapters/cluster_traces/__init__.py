"""Public cluster traces, as scenarios for the simulator and as datasets for the risk model."""
