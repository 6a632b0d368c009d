"""An HTTP server that answers with whichever version an alias names now."""
