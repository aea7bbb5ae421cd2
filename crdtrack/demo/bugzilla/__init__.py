"""A stand-in for Bugzilla 5.2: small, in memory, and as strict as the real one.

`api` has Bugzilla's methods, and `server` puts them on HTTP.
"""
