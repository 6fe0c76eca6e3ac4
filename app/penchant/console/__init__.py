"""The web console and the HTML reports. Nothing is imported until somebody opens a page."""
