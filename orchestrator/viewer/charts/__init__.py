"""Charts as plain SVG. A page themes them by class; a saved one carries the light theme."""
