"""One function for each thing a user can do. The CLI, the admin API and the console all call these."""
