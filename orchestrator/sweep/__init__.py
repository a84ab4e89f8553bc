"""From a sweep's file to finished, graded attempts."""
