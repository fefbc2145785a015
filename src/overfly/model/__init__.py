"""The networks, and how each backbone lays out pictures and chats for them.

`backbone`, `vocabulary` and each backbone's own module import no torch.
"""
