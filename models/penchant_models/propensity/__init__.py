"""Who is likely to buy, and why: a boosted classifier whose exact SHAP values are compiled into look-up tables."""
