"""Years of made-up history, stored as the service would have stored them.

Builds are inserted in bulk, and then judged, folded and linked by crdtrack's own code.
"""
