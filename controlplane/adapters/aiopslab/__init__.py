"""AIOpsLab's metric, trace and result files."""
