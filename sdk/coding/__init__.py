"""Error-correcting codes and syndrome codes."""
