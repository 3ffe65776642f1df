"""Content-addressed bytes: packs, the local store and bundles."""
