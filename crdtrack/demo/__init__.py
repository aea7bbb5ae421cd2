"""Sample builds, a Bugzilla stand-in and the story that they play."""
