"""The views, the admin and the API. They read and edit records, and never talk to a cluster."""
