"""The validating webhook, which tells of a finding when the change that adds it is applied."""
