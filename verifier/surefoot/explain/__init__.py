"""The jobs that users ask for, each built from queries."""
