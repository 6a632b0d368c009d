"""The figures that a clinical review asks for. They work on arrays, and import no torch."""
