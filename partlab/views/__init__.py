"""Pictures of point clouds, and the browser viewer."""
