"""What tasks on a MuJoCo model share."""
