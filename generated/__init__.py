"""The gallery: a policy and its controller for each of the paper's eight tasks."""
