"""Patterns as sets of strings: is one inside another, and if not, which string shows it?"""
