"""`review`: the corrections that a tariff needs, and what they gain."""
