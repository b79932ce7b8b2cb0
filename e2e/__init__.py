"""Everything that runs the operator for real: the sandbox, the scenarios on it and the demo."""
