"""A stand-in for Bugzilla 5.2: small, in memory, and meant to be no kinder than the real one.

`api` has the methods, whatever the protocol; `rest`, `xmlrpc` and `pages` put it on HTTP.
"""
