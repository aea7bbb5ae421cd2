"""As much CEL as comparing rules takes. What it does not know is unknown, never guessed."""
