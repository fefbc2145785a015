"""Overfly against its peers, on one machine and the same inputs. See docs/speed.md."""
