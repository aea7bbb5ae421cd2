"""Views that join several features, such as a failure with its bugs and its waiver."""
