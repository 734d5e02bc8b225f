"""Studies, statistics, reports and replays."""
