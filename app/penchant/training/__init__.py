"""Read, fit, evaluate, gate, publish. Each kind of model is one folder here."""
