"""The doors to Surefoot, and what they keep."""
