"""The ON_QA queue, proposed links, suggested bugs, and filing new ones."""
