"""What the kit stands on. Nothing here is public: `core` and the namespaces beside it are the way in."""
