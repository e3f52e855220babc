"""The surface network: where surface is, from local evidence and symmetry."""
