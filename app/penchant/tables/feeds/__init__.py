"""An Adobe Analytics Data Feed becomes visits, order lines and purchases. Start at `convert.convert_feed`."""
