"""The product's nouns, as plain types that every other layer shares."""
