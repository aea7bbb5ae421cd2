"""A stand-in for Jira's REST API, version 2: small, in memory, and strict where Jira is.

It answers the routes of both Cloud and Data Center, so the documentation of either will do.
"""
