"""Bags and forests: growing many trees on samples, and combining what they predict."""
