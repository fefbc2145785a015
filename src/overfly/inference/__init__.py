"""The five operations: see, write, choose, find and fly."""
