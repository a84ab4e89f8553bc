"""Files as text with locators.

Imports here are relative and the code keeps to Python 3.10, because `reader` runs from a copy inside a sandbox.
"""
