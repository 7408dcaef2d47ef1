"""The wording of errors, warnings, advice and explanations."""
