"""PartFlow: its reader of inputs, its patches, its words, and the flow that joins them."""
