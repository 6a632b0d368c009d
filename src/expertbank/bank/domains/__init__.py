"""A domain is one kind of image with its own classes. Its tasks are all that CTP chooses among."""
