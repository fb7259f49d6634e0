#!/usr/bin/env python
"""The same commands as `cloud-orchestrator`, Django's own among them."""

from controlplane.commands import main

if __name__ == "__main__":
    main()
