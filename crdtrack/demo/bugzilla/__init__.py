"""A stand-in for Bugzilla 5.2: small, in memory, and meant to be no kinder than the real one.

`service` is the API, whatever the protocol; `rest`, `xmlrpc` and `pages` put it on HTTP.
"""
