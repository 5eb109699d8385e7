"""What an operator does to a deployment: load history, pin models, withdraw labels, look things up."""
