"""What a reviewer needs to know of a policy, from its episodes."""
