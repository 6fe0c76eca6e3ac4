"""Association rules from past baskets."""
