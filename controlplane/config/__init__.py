"""Settings, start-up, and the roots of the web application."""
