"""Layer 5: searches the sizing rule's settings against a fixed objective."""
