"""From a stream's source to its failures: `polling`, `scanning`, `unpacking`, `judging`."""
