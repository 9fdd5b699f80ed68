"""Does a picture keep its class under every contrast and brightness in a range?"""
