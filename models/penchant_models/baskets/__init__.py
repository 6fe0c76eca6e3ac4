"""Frequent itemsets and association rules from past baskets, and the offers that they give for a cart."""
