"""Policies as data: operators, genomes, graphs, policy files and the code rendered from them."""
