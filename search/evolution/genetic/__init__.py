"""The algorithms that breed genomes."""
