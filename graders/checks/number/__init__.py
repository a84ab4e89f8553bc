"""The check `number`. It reads a deliverable's statements, finds the one that is claimed, and compares it."""
