"""Risk sets and Kaplan-Meier curves. This folder works on arrays, and knows no fitted model."""
