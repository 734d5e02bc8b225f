"""First laws for robots that walk on legs with position servos."""
