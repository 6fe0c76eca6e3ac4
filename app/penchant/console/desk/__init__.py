"""The pages on which people act: training, placements, experiments, live traffic, the playground, jobs and keys."""
