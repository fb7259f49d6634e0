"""What the controller and its roles are compared with."""
