"""The committee under input noise."""
