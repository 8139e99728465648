"""A team's definitions as YAML: reading files, exporting one, and their JSON Schema."""
