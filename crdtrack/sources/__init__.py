"""Where manifests come from.

There are two ways in: `targets` reads a TARGET, and `streams` opens what a stream polls. The rest
does the reading for both: `files`, `git`, `images`, `registry`, `controller`, `olm` and `clusters`.
"""
