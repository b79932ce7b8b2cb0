"""Controllers and the manager that runs them. Nothing here knows about Ray."""
