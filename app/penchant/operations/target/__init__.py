"""What users do with Adobe Target, apart from serving it."""
