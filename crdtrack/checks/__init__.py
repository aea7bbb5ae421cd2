"""Pure, named, versioned judgements of a CRD."""
