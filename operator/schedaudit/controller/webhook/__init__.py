"""The validating admission webhook reports a finding when the change that causes it is applied."""
