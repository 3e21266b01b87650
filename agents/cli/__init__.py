"""The only code that prints. Each command imports what it needs when it runs."""
