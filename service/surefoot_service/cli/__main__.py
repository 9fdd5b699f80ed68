"""`python -m surefoot_service.cli` is the same as `surefoot`."""

from surefoot_service.cli import main

if __name__ == "__main__":
    main()
