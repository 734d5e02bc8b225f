"""Finding policies: settings, algorithms and run folders."""
