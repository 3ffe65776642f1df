#!/usr/bin/env python
"""`sealcase-server`, as Django users know it."""

from sealcase_server.command import main

if __name__ == "__main__":
    main()
