"""Errata, whether they can ship, and the waivers that let them."""
