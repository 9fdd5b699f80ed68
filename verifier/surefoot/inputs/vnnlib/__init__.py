"""VNN-LIB properties, read as queries. No certificate rests on them."""
