"""A run's folder, its identity, its checkpoints and its results."""
