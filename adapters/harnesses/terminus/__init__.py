"""Our own implementation of the Terminus-2 protocol: a model types into a tmux pane, by way of JSON replies."""
