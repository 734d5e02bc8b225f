"""Learning prototype policies, after Akrour, Tateo and Peters."""
