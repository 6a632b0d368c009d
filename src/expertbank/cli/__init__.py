"""The command line. It parses the arguments, calls one function of the package, and prints."""
