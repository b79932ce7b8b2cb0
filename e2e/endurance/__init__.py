"""Creates and deletes resources of every kind for a long time, and checks that the operator forgets them."""
