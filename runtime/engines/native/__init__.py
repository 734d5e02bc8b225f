"""The native engine: a traced physics step as vector machine code, one episode in each lane."""
