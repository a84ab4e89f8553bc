"""The `tieout` command. Each command imports what it needs, so that none waits for Ray or litellm in vain."""
