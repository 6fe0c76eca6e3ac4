"""Customer lifetime value: a purchase log or a list of subscriptions in, each customer's value and bin out."""
