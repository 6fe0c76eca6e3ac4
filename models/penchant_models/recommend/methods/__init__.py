"""The methods that are compared. `grid` lists them with their settings; `base` holds their one interface."""
