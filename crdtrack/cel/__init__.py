"""CEL, the language of `x-kubernetes-validations`, as the API server compiles and runs it."""
