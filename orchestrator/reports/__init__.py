"""From stored attempts to leaderboards."""
