"""Torch modules: backbones, modality embeddings, detector, trajectory decoder."""
