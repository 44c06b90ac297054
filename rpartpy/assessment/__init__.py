"""How good a model is: importance, residuals, held-out predictions and association."""
