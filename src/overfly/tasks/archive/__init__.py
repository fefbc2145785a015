"""Detection over many images: on this machine's cores or on Ray, resumable, and ranked."""
