"""What the API server does with a custom resource: prune it, default it and validate it.

Every schema given to this package is a decoded one, in which each keyword has its proper type.
Paths are spelled as the server spells them in an object: `spec.ports[0].name`.
"""
