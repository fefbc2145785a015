"""Ask optical, SAR and infrared images in plain words."""
