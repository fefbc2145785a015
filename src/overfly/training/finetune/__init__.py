"""`overfly finetune`: a user's own labels, learnt on top of a checkpoint."""
