"""The HTTP service: routes, and what guards them."""
