"""MJX as the native engine traces it: the same physics, restated where vector lanes gain."""
